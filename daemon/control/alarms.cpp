#include "daemon/control/alarms.hpp"

#include <cmath>
#include <utility>

#include "protocol/wording/caps.hpp"

namespace gpuwatt {

std::optional<EventType> OverheatDetector::update(const Gpu& gpu, GpuState state, const Sample& sample) {
  std::optional<ThermalSensor> nearest;
  double margin = 0;
  for (const ThermalSensor sensor : kThermalSensors) {
    const auto celsius = sample.temperature_celsius[sensor];
    const auto critical = gpu.critical_celsius[sensor];
    if (!celsius || !critical || (nearest && *critical - *celsius >= margin)) continue;
    nearest = sensor;
    margin = *critical - *celsius;
  }
  const bool hot = nearest && margin <= (hot_sensor_ ? kLeaveMarginCelsius : kEnterMarginCelsius);
  // A sensor that has stopped answering has not cooled, unless the card has gone to sleep.
  const bool unknown = hot_sensor_ && !sample.temperature_celsius[*hot_sensor_] && state != GpuState::asleep;
  if (!hot && (!hot_sensor_ || unknown)) return std::nullopt;

  const bool was_hot = std::exchange(hot_sensor_, hot ? nearest : std::nullopt).has_value();
  reason_ = !nearest
                ? why::cooled_asleep()
                : (hot ? why::overheating : why::cooled)(*nearest, std::round(*sample.temperature_celsius[*nearest]),
                                                         std::round(*gpu.critical_celsius[*nearest]));
  if (hot == was_hot) return std::nullopt;
  return hot ? EventType::overheating : EventType::cooled;
}

bool OvershootDetector::update(std::optional<int> held_watts, std::optional<double> power_watts, Instant now) {
  constexpr double kRatio = 1.1;
  constexpr double kMarginWatts = 5;
  constexpr Duration kSpan = 5s;  // The power reading is an average, and trails a new cap.
  if (!held_watts || power_watts <= *held_watts * kRatio + kMarginWatts) {
    *this = {};
    return false;
  }
  if (!over_since_) over_since_ = now.uptime;
  if (now.uptime - *over_since_ < kSpan) return false;
  return std::exchange(reason_, why::power_over_cap(std::round(*power_watts), *held_watts)).empty();
}

}  // namespace gpuwatt
