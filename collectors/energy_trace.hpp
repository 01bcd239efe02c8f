#pragma once

#include <deque>
#include <optional>

#include "collectors/device.hpp"
#include "collectors/energy_meter.hpp"
#include "protocol/meter.hpp"

namespace gpuwatt {

/// A card's running totals at one time, in seconds.
struct EnergyPoint {
  double time = 0;
  EnergyTotals totals;
};

EnergyTotals operator+(EnergyTotals totals, const EnergyTotals& more);

/// The energy of a window, interpolated between the points on either side of each end.
EnergyTotals energy_between(const std::deque<EnergyPoint>& points, double start_seconds, double end_seconds);

/// One card's running totals at each reading of the last minutes, so that any window in them is one subtraction.
class EnergyTrace {
 public:
  static constexpr Duration kKept = 5min;

  EnergyTrace(const Gpu& gpu, Duration interval);

  void add(Duration uptime, const Reading& reading);

  /// The time in seconds after which totals may still grow, or nothing if no reading is to be expected.
  std::optional<double> settled_until(Duration now) const;
  EnergyTotals between(double start_seconds, double end_seconds) const {
    return energy_between(points_, start_seconds, end_seconds);
  }

 private:
  void add_rest(EnergyTotals& totals, double seconds, const Reading& reading);

  EnergyMeter meter_;
  double max_step_seconds_;
  double averaging_seconds_;
  std::deque<EnergyPoint> points_;
  GpuState state_ = GpuState::gone;
  std::optional<double> watts_;
  double idle_spell_seconds_ = 0;
};

}  // namespace gpuwatt
