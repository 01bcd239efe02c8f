#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <vector>

#include "collectors/energy_trace.hpp"
#include "protocol/caps.hpp"

namespace gpuwatt::measure {

/// One sample of one card. Times are steady_seconds.
struct PowerReading {
  double time = 0;
  std::optional<double> watts;
  std::optional<double> busy_percent;
  std::optional<double> memory_busy_percent;
  std::optional<double> celsius;
  std::optional<double> core_clock_mhz;
  std::optional<double> cap_watts;  ///< Or the target under it, while a clock limit holds that.
  std::optional<int> target_watts;
  CapSource cap_source;
  bool clock_limit_moving = false;  ///< The limit for a target under the floor has not been found yet.
  bool at_fixed_clock_limit = false;
  bool too_hot = false;  ///< The firmware slows the card.
  bool resting = false;  ///< The card is idle or asleep, and so was not read.
};

using Quantity = std::optional<double> PowerReading::*;

/// A card's readings and its energy over time. Threads may share it.
class PowerLog {
 public:
  void add(PowerReading reading);

  /// Adds what was metered since the last call. The first call only marks the start.
  void add_energy(double time, const EnergyTotals& used);

  std::optional<PowerReading> latest() const;
  std::vector<PowerReading> between(double from, double to) const;
  std::optional<double> mean(Quantity quantity, double from, double to) const;

  EnergyTotals energy(double from, double to) const;
  std::optional<double> metered_until() const;

 private:
  mutable std::mutex mutex_;
  std::vector<PowerReading> readings_;
  std::deque<EnergyPoint> energy_;
};

/// The logs of the cards whose power is added up.
using PowerLogs = std::vector<const PowerLog*>;

std::optional<int> whole_watts(std::optional<double> watts);

}  // namespace gpuwatt::measure
