#include "collectors/amdgpu/demo_model.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "common/units.hpp"

namespace gpuwatt::amdgpu {
namespace {

constexpr double kDemoIdleWatts = 15;
constexpr double kDemoDemandWatts = 330;  // What full load would draw without a cap.
constexpr double kDemoRoomCelsius = 25;
constexpr double kDemoRiseCelsiusPerWatt = 0.22;
constexpr double kDemoHeatLagSeconds = 8;
constexpr double kDemoTopClockMhz = 2920;
// With this exponent 300 W does 11 % more work than 210 W, as one R9700 was reported to.
constexpr double kDemoClockExponent = 0.293;

struct DemoPhase {
  double seconds;
  double busy_percent;
  double swing_percent;
  std::int64_t vram_mebibytes;
};

constexpr std::array<DemoPhase, 4> kDemoPhases{{
    {50, 96, 3, 24'600},  // training
    {15, 58, 9, 19'200},  // evaluating
    {35, 96, 3, 24'600},  // training
    {8, 4, 3, 18'100},    // saving a checkpoint
}};
constexpr DemoPhase kDemoFullLoad{0, 100, 0, 24'600};

const DemoPhase& demo_phase_at(double seconds) {
  double cycle_seconds = 0;
  for (const DemoPhase& phase : kDemoPhases) cycle_seconds += phase.seconds;
  seconds = std::fmod(seconds, cycle_seconds);
  for (const DemoPhase& phase : kDemoPhases) {
    if (seconds < phase.seconds) return phase;
    seconds -= phase.seconds;
  }
  return kDemoPhases.back();
}

}  // namespace

DemoReadings DemoModel::advance(double seconds, int cap_watts, bool full_load) {
  elapsed_seconds_ += seconds;
  const DemoPhase& phase = full_load ? kDemoFullLoad : demo_phase_at(elapsed_seconds_);
  const double swing = (std::sin(elapsed_seconds_ * 0.9) + std::sin(elapsed_seconds_ * 2.3)) / 2;
  const double busy_percent = phase.busy_percent + phase.swing_percent * swing;
  const double demand_watts = kDemoIdleWatts + (kDemoDemandWatts - kDemoIdleWatts) * busy_percent / 100;
  const double watts = std::min<double>(demand_watts, cap_watts);
  heat_celsius_ += (watts * kDemoRiseCelsiusPerWatt - heat_celsius_) * (1 - std::exp(-seconds / kDemoHeatLagSeconds));
  const double speed = std::pow(watts / kMaxWatts, kDemoClockExponent);
  return {
      .busy_percent = busy_percent,
      .memory_busy_percent = 0.6 * busy_percent * speed,
      .power_watts = watts,
      .edge_celsius = kDemoRoomCelsius + 0.66 * heat_celsius_,
      .junction_celsius = kDemoRoomCelsius + heat_celsius_,
      .memory_celsius = kDemoRoomCelsius + 0.78 * heat_celsius_,
      .core_clock_mhz = kDemoTopClockMhz * speed,
      .memory_clock_mhz = busy_percent > 10 ? 1258.0 : 96.0,
      .fan_rpm = 900 + 45 * std::max(0.0, heat_celsius_ - 25),
      .voltage_volts = 0.65 + 0.43 * watts / kMaxWatts,
      .vram_used_bytes = phase.vram_mebibytes * kMebibyte,
      .power_throttled = demand_watts > cap_watts,
  };
}

}  // namespace gpuwatt::amdgpu
