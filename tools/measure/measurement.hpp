#pragma once

#include <optional>
#include <span>
#include <vector>

#include "tools/measure/power/log.hpp"
#include "tools/measure/progress/log.hpp"

namespace gpuwatt::measure {

/// Work and power over the same intervals.
struct Measurement {
  double from = 0;
  double to = 0;
  double seconds = 0;  ///< Less than from `from` to `to` if there were resets.
  std::size_t ticks = 0;
  double throughput = 0;
  std::optional<double> spread;       ///< The relative standard error of `throughput`.
  std::optional<double> power_watts;  ///< As mean_watts gives it.
  bool settled = true;                ///< Whether power and temperature had stopped moving before it began.
  double paused_seconds = 0;          ///< What remove_pauses left out.

  std::optional<double> throughput_per_watt() const;
};

/// `intervals` are in order, and there is at least one.
Measurement measure_intervals(std::span<const Interval> intervals, const PowerLogs& logs);

/// Removes the intervals in which the job paused, as for a checkpoint or a silent evaluation: those that took five
/// times as long as their work usually does, and rare ones that are far outside the scatter of the rest. Returns their
/// time.
double remove_pauses(std::vector<Interval>& intervals);

/// The cards' joules, and the seconds of the card that was read longest. Empty if nothing is known.
std::optional<EnergyTotals> total_energy(const PowerLogs& logs, double from, double to);

/// The sum of each card's mean. Among several, a card adds nothing while it rests, or if it has no readings at all.
/// Empty if one that has readings is known for less than `min_share` of the time.
std::optional<double> mean_watts(std::span<const Interval> intervals, const PowerLogs& logs, double min_share = 0.5);

}  // namespace gpuwatt::measure
