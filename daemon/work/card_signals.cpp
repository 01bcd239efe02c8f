#include "daemon/work/card_signals.hpp"

#include <algorithm>

namespace gpuwatt::work {
namespace {

constexpr double kWorkingMemoryPercent = 5;
constexpr double kRestingMemoryPercent = 1;
/// Of the default cap. Cards that rest at full load are reported to draw 27 to 38 % of it.
constexpr double kWorkingPowerRatio = 0.45;
constexpr double kAtCapRatio = 0.9;

std::optional<bool> draws_working_power(const Gpu& gpu, const Sample& sample, const CapReading& limits) {
  const auto full_watts = limits.default_watts ? limits.default_watts : limits.max_watts;
  // An integrated GPU's power includes the CPU's.
  if (gpu.integrated || !sample.power_watts || !full_watts) return std::nullopt;
  return *sample.power_watts >=
         std::min(kWorkingPowerRatio * *full_watts, kAtCapRatio * limits.watts.value_or(*full_watts));
}

}  // namespace

std::optional<bool> sensors_show_work(const Gpu& gpu, GpuState state, const Sample& sample, const CapReading& limits) {
  if (state == GpuState::idle || state == GpuState::asleep) return false;
  if (state != GpuState::active) return std::nullopt;
  const auto& load = sample.busy_percent;
  const auto& memory = sample.memory_busy_percent;
  const auto power = draws_working_power(gpu, sample, limits);
  // The power trails the load by a second, and the load of a job that waits for data can be caught at 0.
  if (load && *load < kMinLoadPercent) return power == true ? std::nullopt : std::optional(false);
  if ((load && *load < kFullLoadPercent) || power == true || memory >= kWorkingMemoryPercent) return true;
  if (power == false && memory && *memory <= kRestingMemoryPercent) return false;
  return std::nullopt;
}

}  // namespace gpuwatt::work
