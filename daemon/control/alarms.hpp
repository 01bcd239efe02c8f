#pragma once

// What a card's samples alone show to be wrong.

#include "protocol/events.hpp"
#include "protocol/gpu.hpp"

namespace gpuwatt {

/// Whether a card is near the temperature that its own driver calls critical.
class OverheatDetector {
 public:
  static constexpr double kEnterMarginCelsius = 5;
  static constexpr double kLeaveMarginCelsius = 10;

  /// Returns the event that the sample calls for, if any. reason() has its reason.
  std::optional<EventType> update(const Gpu& gpu, GpuState state, const Sample& sample);

  bool overheating() const { return hot_sensor_.has_value(); }
  const Reason& reason() const { return reason_; }

 private:
  std::optional<ThermalSensor> hot_sensor_;
  Reason reason_;
};

/// Whether a card keeps drawing more than the cap that it reads.
class OvershootDetector {
 public:
  /// Returns true as it begins. `held_watts` is the cap that gpuwatt has on the card.
  bool update(std::optional<int> held_watts, std::optional<double> power_watts, Instant now);
  /// Empty unless it does.
  const Reason& reason() const { return reason_; }

 private:
  std::optional<Duration> over_since_;
  Reason reason_;
};

}  // namespace gpuwatt
