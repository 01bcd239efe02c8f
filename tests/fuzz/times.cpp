#include "common/time_input.hpp"
#include "tests/fuzz/fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using gpuwatt::require;
  const auto text = gpuwatt::as_text(data, size);
  if (const auto span = gpuwatt::parse_duration(text)) {
    const auto again = gpuwatt::parse_duration(gpuwatt::format_duration(*span));
    require(again && *again == *span, "a duration reads back");
  }
  const gpuwatt::WallTime now(std::chrono::seconds(1'800'000'000));
  if (const auto time = gpuwatt::parse_time(text, now)) {
    const auto again = gpuwatt::parse_time(gpuwatt::format_time(*time), now);
    require(again && *again == *time, "a time reads back");
  }
  if (const auto time = gpuwatt::parse_typed_time(text, now, cctz::fixed_time_zone(std::chrono::hours(14)))) {
    require(*time >= gpuwatt::WallTime(), "no typed time is before 1970");
  }
  if (const auto end = gpuwatt::parse_coming_time(text, now, cctz::utc_time_zone(), now)) {
    require(*end >= gpuwatt::WallTime(), "no end of a range is before 1970");
  }
  return 0;
}
