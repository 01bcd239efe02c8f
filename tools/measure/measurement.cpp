#include "tools/measure/measurement.hpp"

#include <algorithm>
#include <cmath>

namespace gpuwatt::measure {
namespace {

constexpr std::size_t kMaxBatches = 10;
constexpr double kPauseFactor = 5;
constexpr double kMinPauseSeconds = 2;
constexpr double kOutlierDeviations = 10;
constexpr double kOutlierFactor = 1.2;
constexpr double kMinOutlierSeconds = 0.3;
constexpr std::size_t kIntervalsPerOutlier = 5;

double median_of(const std::vector<Interval>& intervals, const auto& figure) {
  std::vector<double> figures(intervals.size());
  std::ranges::transform(intervals, figures.begin(), figure);
  const auto median = figures.begin() + static_cast<std::ptrdiff_t>((figures.size() - 1) / 2);
  std::ranges::nth_element(figures, median);
  return *median;
}

/// By the method of batch means, since consecutive ticks are not independent.
std::optional<double> relative_error(std::span<const Interval> intervals, double throughput, double seconds) {
  const std::size_t batches = std::min(intervals.size(), kMaxBatches);
  if (batches < 2) return std::nullopt;
  std::vector<double> residuals(batches);
  for (std::size_t i = 0; i < intervals.size(); ++i) {
    residuals[i * batches / intervals.size()] += intervals[i].work - throughput * intervals[i].seconds();
  }
  double squares = 0;
  for (const double work : residuals) squares += work * work;
  return std::sqrt(squares * static_cast<double>(batches) / static_cast<double>(batches - 1)) / (throughput * seconds);
}

}  // namespace

std::optional<double> Measurement::throughput_per_watt() const {
  return power_watts ? std::optional(throughput / *power_watts) : std::nullopt;
}

Measurement measure_intervals(std::span<const Interval> intervals, const PowerLogs& logs) {
  Measurement result{.from = intervals.front().from, .to = intervals.back().to, .ticks = intervals.size()};
  double work = 0;
  for (const auto& interval : intervals) {
    work += interval.work;
    result.seconds += interval.seconds();
  }
  result.throughput = work / result.seconds;
  result.spread = relative_error(intervals, result.throughput, result.seconds);
  result.power_watts = mean_watts(intervals, logs);
  return result;
}

double remove_pauses(std::vector<Interval>& intervals) {
  if (intervals.empty() || intervals.front().lumpy) return 0;
  const auto pace_of = [](const Interval& interval) { return interval.seconds() / interval.work; };
  const double pace = median_of(intervals, pace_of);
  const double deviation = median_of(intervals, [&](const Interval& one) { return std::abs(pace_of(one) - pace); });
  const auto is_outlier = [&](const Interval& interval) {
    return pace_of(interval) > std::max(kOutlierFactor * pace, pace + kOutlierDeviations * deviation) &&
           interval.seconds() > pace * interval.work + kMinOutlierSeconds;
  };
  // Slow steps that come often are the job's own, as with gradient accumulation.
  const auto outliers = static_cast<std::size_t>(std::ranges::count_if(intervals, is_outlier));
  const bool rare = outliers * kIntervalsPerOutlier <= intervals.size();
  double paused_seconds = 0;
  std::erase_if(intervals, [&](const Interval& interval) {
    const double usual = pace * interval.work;
    const bool paused =
        (rare && is_outlier(interval)) || interval.seconds() > std::max(kPauseFactor * usual, usual + kMinPauseSeconds);
    paused_seconds += paused ? interval.seconds() : 0;
    return paused;
  });
  return paused_seconds;
}

std::optional<EnergyTotals> total_energy(const PowerLogs& logs, double from, double to) {
  EnergyTotals sum;
  for (const PowerLog* log : logs) {
    const auto energy = log->energy(from, to);
    sum = {sum.joules + energy.joules, std::max(sum.metered_seconds, energy.metered_seconds)};
  }
  return sum.metered_seconds > 0 ? std::optional(sum) : std::nullopt;
}

std::optional<double> mean_watts(std::span<const Interval> intervals, const PowerLogs& logs, double min_share) {
  double watts = 0;
  for (const PowerLog* log : logs) {
    double joules = 0;
    double known_seconds = 0;
    double seconds = 0;
    for (const auto& interval : intervals) {
      const auto energy = log->energy(interval.from, interval.to);
      joules += energy.joules;
      known_seconds += energy.metered_seconds + (logs.size() > 1 ? energy.resting_seconds : 0);
      seconds += interval.seconds();
    }
    if (known_seconds <= 0) continue;
    if (known_seconds < min_share * seconds) return std::nullopt;
    watts += joules / known_seconds;
  }
  return watts > 0 ? std::optional(watts) : std::nullopt;
}

}  // namespace gpuwatt::measure
