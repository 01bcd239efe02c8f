#include "tools/loadgen/kernel_source.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/text.hpp"
#include "tools/loadgen/kernel_interface.hpp"

namespace gpuwatt::embedded {
std::string_view kernel_shared();
std::string_view kernel_stream();
std::string_view kernel_stage();
std::string_view kernel_units_mma();
std::string_view kernel_units_wmma();
std::string_view kernel_units_portable();
std::string_view kernel_matrix();
}  // namespace gpuwatt::embedded

namespace gpuwatt::loadgen {
namespace {

struct UnitsSource {
  std::string_view name;
  std::string_view switches;
  std::string_view text;
};

UnitsSource source_of(MatrixUnits units) {
  switch (units) {
    case MatrixUnits::rdna3:
      return {"wmma-rdna3", "", embedded::kernel_units_wmma()};
    case MatrixUnits::rdna4:
      return {"wmma-rdna4", "#define GPUWATT_RDNA4\n", embedded::kernel_units_wmma()};
    case MatrixUnits::mma:
      return {"mma", "#define GPUWATT_ASYNC_COPY\n", embedded::kernel_units_mma()};
    case MatrixUnits::portable:
      break;
  }
  return {"portable", "", embedded::kernel_units_portable()};
}

}  // namespace

std::string_view name_of(MatrixUnits units) {
  return source_of(units).name;
}

MatrixUnits best_units(std::string_view architecture) {
  const auto chip = architecture.substr(0, architecture.find(':'));
  if (chip.starts_with("gfx110") || chip.starts_with("gfx115")) return MatrixUnits::rdna3;
  if (chip.starts_with("gfx120")) return MatrixUnits::rdna4;
  if (chip.starts_with("sm_") && parse_integer(chip.substr(3)) >= 80) return MatrixUnits::mma;
  return MatrixUnits::portable;
}

int ring_stages(MatrixUnits units, int shared_bytes) {
  // A copy through registers is one stage ahead at most.
  return units == MatrixUnits::mma ? std::clamp(shared_bytes / kernel::kStageBytes, 2, 4) : 2;
}

std::string matrix_source(MatrixUnits units, int stages) {
  const auto source = source_of(units);
  return fmt::format("#define GPUWATT_STAGES {}\n{}{}{}{}{}", stages, source.switches, embedded::kernel_shared(),
                     embedded::kernel_stage(), source.text, embedded::kernel_matrix());
}

std::string stream_source() {
  return fmt::format("{}{}", embedded::kernel_shared(), embedded::kernel_stream());
}

}  // namespace gpuwatt::loadgen
