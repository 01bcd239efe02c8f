#include "common/tuning/search.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace gpuwatt {
namespace {

constexpr int kKneeSteps = 32;
constexpr int kSlopeSteps = 128;
constexpr double kMinSlope = 0.02;
constexpr double kMaxSlope = 3;
// Before any trial: a knee near the job's draw, and a tenth less power for about 3 % less speed.
constexpr double kKneeLogScale = 0.15;
constexpr double kUsualSlope = 0.3;
constexpr double kMinTrialSpread = 0.002;
constexpr double kTolerableError = 0.0065;
constexpr double kCautionErrors = 4;  // More than the usual two, since the errors are skewed towards slowness.
constexpr double kSpeedShift = 0.03;
constexpr double kDrawShift = 0.05;
constexpr double kShiftStandardErrors = 3;

double squared(double value) {
  return value * value;
}

/// 1, -1, or 0 if the change is too small to matter or to be sure of.
int speed_shift(const Trial& from, const Trial& to) {
  const double change = std::log(to.throughput / from.throughput);
  if (std::abs(change) <= std::max(kSpeedShift, kShiftStandardErrors * std::hypot(from.spread, to.spread))) return 0;
  return change > 0 ? 1 : -1;
}

int draw_shift(const Trial& from, const Trial& to) {
  if (!from.draw_watts || !to.draw_watts ||
      std::abs(*to.draw_watts - *from.draw_watts) <= kDrawShift * *from.draw_watts)
    return 0;
  return to.draw_watts > from.draw_watts ? 1 : -1;
}

/// With `caution`, doubt about a cap counts against it.
int lowest_within(const SpeedCurve& curve, const SearchLimits& limits, double caution) {
  int low = limits.floor_watts;
  int high = std::min(limits.top_watts, curve.top().cap_watts);
  const double allowed = 1 - (1 - limits.max_slowdown) * (1 - curve.at(high).slowdown);
  while (low < high) {
    const int middle = (low + high) / 2;
    const auto [slowdown, error] = curve.at(middle);
    if (slowdown + caution * std::max(0.0, error - kTolerableError) <= allowed) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return high;
}

}  // namespace

double SpeedCurve::Candidate::log_delay(double cap_watts) const {
  const double depth = std::max(0.0, std::log(knee_watts / cap_watts));
  return slope * depth * (1 + bend * depth);
}

SpeedCurve::SpeedCurve(std::span<const Trial> trials, int floor_watts)
    : top_(std::ranges::max(trials, {}, &Trial::cap_watts)) {
  const double top_watts = top_.cap_watts;
  const double lowest_watts = std::min<double>(floor_watts, top_watts);
  for (int knee = 0; knee <= kKneeSteps; ++knee) {
    for (int slope = 0; slope <= kSlopeSteps; ++slope) {
      for (const double bend : {0, 1, 3}) {
        candidates_.push_back({lowest_watts * std::pow(top_watts / lowest_watts, 1.0 * knee / kKneeSteps),
                               kMinSlope * std::pow(kMaxSlope / kMinSlope, 1.0 * slope / kSlopeSteps), bend});
      }
    }
  }

  const auto precision = [](const Trial& trial) { return 1 / squared(std::max(trial.spread, kMinTrialSpread)); };
  double total_precision = 0;
  for (const Trial& trial : trials) total_precision += precision(trial);
  std::vector<double> levels;  // For each candidate, the logarithm of the top's throughput that suits it best.
  for (Candidate& candidate : candidates_) {
    const auto implied = [&](const Trial& trial) {
      return std::log(trial.throughput) + candidate.log_delay(trial.cap_watts);
    };
    double& level = levels.emplace_back();
    for (const Trial& trial : trials) level += implied(trial) * precision(trial) / total_precision;
    // A logarithm until the loop below.
    candidate.weight = -std::abs(std::log(candidate.knee_watts / top_.draw_watts.value_or(top_watts))) / kKneeLogScale -
                       squared(std::log(candidate.slope / kUsualSlope)) / 2;
    for (const Trial& trial : trials) candidate.weight -= squared(implied(trial) - level) * precision(trial) / 2;
  }

  const double highest = std::ranges::max(candidates_, {}, &Candidate::weight).weight;
  double total = 0;
  for (Candidate& candidate : candidates_) total += candidate.weight = std::exp(candidate.weight - highest);
  for (std::size_t i = 0; i < candidates_.size(); ++i) {
    candidates_[i].weight /= total;
    top_throughput_ += candidates_[i].weight * std::exp(levels[i]);
  }
}

SpeedCurve::Estimate SpeedCurve::at(int cap_watts) const {
  double mean = 0;
  double mean_square = 0;
  for (const Candidate& candidate : candidates_) {
    const double slowdown = 1 - std::exp(-candidate.log_delay(cap_watts));
    mean += candidate.weight * slowdown;
    mean_square += candidate.weight * squared(slowdown);
  }
  return {mean, std::sqrt(std::max(0.0, mean_square - squared(mean)))};
}

int safe_cap(const SpeedCurve& curve, const SearchLimits& limits) {
  return lowest_within(curve, limits, kCautionErrors);
}

SearchStep next_step(std::span<const Trial> trials, const SearchLimits& limits) {
  using Action = SearchStep::Action;
  if (trials.empty()) return {Action::measure, limits.top_watts};
  const SpeedCurve curve(trials, limits.floor_watts);
  const int safe = safe_cap(curve, limits);
  const auto ends_at_floor = [&](std::size_t count) {
    return count >= 2 && trials[count - 1].cap_watts <= limits.floor_watts && safe <= limits.floor_watts;
  };
  const bool back_at_top = trials.size() > 2 && trials.back().cap_watts >= trials.front().cap_watts;
  if (back_at_top && trials.back().cap_watts == trials.front().cap_watts &&
      speed_shift(trials.front(), trials.back()) != 0) {
    return {Action::restart, limits.top_watts};
  }
  if (trials.size() >= kMaxTrials || (back_at_top && ends_at_floor(trials.size() - 1))) return {Action::hold, safe};
  if (trials.size() == kMaxTrials - 1 || ends_at_floor(trials.size())) return {Action::measure, limits.top_watts};
  return {Action::measure, lowest_within(curve, limits, 0)};
}

bool has_shifted(std::span<const Trial> held, const Trial& expected) {
  if (held.size() < kLastingMeasurements) return false;
  return std::ranges::any_of(std::array{speed_shift, draw_shift}, [&](auto shift) {
    int sum = 0;
    for (const Trial& trial : held.last(kLastingMeasurements)) sum += shift(expected, trial);
    return std::cmp_equal(std::abs(sum), kLastingMeasurements);
  });
}

}  // namespace gpuwatt
