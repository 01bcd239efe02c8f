#pragma once

#include <cstdint>

namespace gpuwatt::amdgpu {

struct DemoReadings {
  double busy_percent = 0;
  double memory_busy_percent = 0;
  double power_watts = 0;
  double edge_celsius = 0;
  double junction_celsius = 0;
  double memory_celsius = 0;
  double core_clock_mhz = 0;
  double memory_clock_mhz = 0;
  double fan_rpm = 0;
  double voltage_volts = 0;
  std::int64_t vram_used_bytes = 0;
  bool power_throttled = false;
};

/// The behaviour of the demo's card: a training job that pauses to evaluate and to save. It is a model, and none of its
/// figures is a measurement.
class DemoModel {
 public:
  static constexpr int kMinWatts = 210;
  static constexpr int kMaxWatts = 300;

  DemoReadings advance(double seconds, int cap_watts, bool full_load);

 private:
  double elapsed_seconds_ = 0;
  double heat_celsius_ = 40;  ///< The junction's rise over the room.
};

}  // namespace gpuwatt::amdgpu
