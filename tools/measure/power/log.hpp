#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "protocol/caps.hpp"

namespace gpuwatt::measure {

/// One sample of one card. Times are steady_seconds.
struct PowerReading {
  double time = 0;
  std::optional<double> counter_joules;  ///< From any origin. If it falls, the time since the last reading is a gap.
  std::optional<double> watts;
  std::optional<double> busy_percent;
  std::optional<double> celsius;
  std::optional<double> core_clock_mhz;
  std::optional<double> cap_watts;  ///< Or the target under it, while a clock limit holds that.
  bool clock_limit_moving = false;
  CapSource cap_source;
  bool resting = false;  ///< The card is idle or asleep, and so was not read.
};

using Quantity = std::optional<double> PowerReading::*;

struct Energy {
  double joules = 0;
  double seconds = 0;          ///< The part of the span that had readings. The rest's energy is unknown.
  double resting_seconds = 0;  ///< The part of that rest in which the card was idle or asleep.
};

/// A card's readings over time. Threads may share it.
class PowerLog {
 public:
  void add(PowerReading reading);

  /// The time up to the next reading is a gap: the card or the daemon was away.
  void mark_gap();

  std::optional<PowerReading> latest() const;
  std::vector<PowerReading> between(double from, double to) const;
  std::optional<double> mean(Quantity quantity, double from, double to) const;

  /// Interpolated between the readings on either side of each end.
  Energy energy(double from, double to) const;

 private:
  struct Entry : PowerReading {
    Energy total;
  };

  Energy total_at(double time) const;

  mutable std::mutex mutex_;
  std::vector<Entry> entries_;
  double deferred_joules_ = 0;
  bool in_gap_ = false;
};

/// The logs of the cards whose power is added up.
using PowerLogs = std::vector<const PowerLog*>;

std::optional<int> whole_watts(std::optional<double> watts);

}  // namespace gpuwatt::measure
