#pragma once

// gpuwatt doctor --verify: shows on one card that the load runs, and that power follows the cap.

#include "tools/measure/benchmark.hpp"
#include "tools/measure/load/workloads.hpp"

namespace gpuwatt::measure {

/// From best to worst.
enum class StepVerdict { passed, skipped, failed };
constexpr std::array<std::string_view, 3> names_of(StepVerdict /*tag*/) {
  return {"passed", "skipped", "failed"};
}

struct VerificationStep {
  std::string step;  ///< Stable, for scripts.
  StepVerdict verdict = StepVerdict::skipped;
  std::string text;

  GPUWATT_FIELDS(step, verdict, text)
};

/// It is no step, since a card is sound either way. The tune policy trusts memory activity only where it follows.
struct MemoryVerdict {
  std::optional<bool> follows;  ///< Whether it fell with counted work. Empty if that could not be told.
  std::string text = "the cap was not lowered";

  GPUWATT_FIELDS(follows, text)
};

struct Verification {
  std::string gpu;
  std::string gpu_name;
  OptionalText driver_version;
  bool simulated = false;
  bool passed = false;    ///< No step failed.
  bool complete = false;  ///< No step was skipped.
  std::vector<VerificationStep> steps;
  MemoryVerdict memory_activity;

  GPUWATT_FIELDS(gpu, gpu_name, driver_version, simulated, passed, complete, steps, memory_activity)
};

/// Takes about `seconds`. The cap is only ever lowered, and by a lease, so it comes back however the program ends.
Verification verify_card(Context& context, const GpuStatus& gpu, const GeneratorOptions& generator, double seconds,
                         ProgressDisplay& display);

}  // namespace gpuwatt::measure
