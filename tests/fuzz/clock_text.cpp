#include "collectors/amdgpu/clock_text.hpp"

#include "tests/fuzz/fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using gpuwatt::require;
  const auto text = gpuwatt::as_text(data, size);
  if (const auto table = gpuwatt::amdgpu::parse_overdrive(text); !table) {
    require(!table.error().message().empty(), "a refusal has a reason");
  } else if (table->core) {
    require(table->core_range && table->core_range->low < table->core->high, "a ceiling has a range");
    require(0 <= table->core->low && table->core->low < table->core->high, "a ceiling is above the minimum");
    require(table->core->high <= 20'000, "a ceiling is a clock");
  }
  if (const auto top = gpuwatt::amdgpu::parse_top_level_mhz(text)) require(*top > 0, "a top level is a clock");
  (void)gpuwatt::amdgpu::parse_has_fan_curve(text);
  return 0;
}
