#include "daemon/tuning/savings.hpp"

#include <algorithm>
#include <cmath>

namespace gpuwatt::tuning {
namespace {

constexpr double kTableStep = 0.025;  // Of the top cap.
constexpr double kLowestTableRatio = 0.25;
constexpr double kMaxSpeedError = 0.025;
constexpr double kUncappedRatio = 0.8;  // A card that draws less than this of its cap is not being slowed by it.
constexpr double kMinMemoryFall = 0.4;  // Of the clock's, for a sensor that is seen to follow the speed.
constexpr double kLeastMemorySpread = 0.004;

/// The clock is a safe bound for choosing a cap, but it overstates the time that was lost. Memory activity is closer,
/// where it has visibly fallen with the clock.
std::vector<Trial> likeliest_trials(const Curve& curve) {
  std::vector<Trial> trials = trials_of(curve.points);
  const auto too_coarse = [](const CurvePoint& point) { return point.memory_busy_percent < kMinMemoryPercent; };
  if (curve.signal != SpeedSignal::clock || std::ranges::any_of(curve.points, too_coarse)) return trials;
  const auto [low, top] = std::ranges::minmax(curve.points, {}, &CurvePoint::cap_watts);
  const double clock_fall = std::log(top.speed / low.speed);
  const double memory_fall = std::log(*top.memory_busy_percent / *low.memory_busy_percent);
  if (memory_fall <= kMinMemoryFall * clock_fall || memory_fall > clock_fall) return trials;
  for (std::size_t index = 0; index < trials.size(); ++index) {
    trials[index].throughput = *curve.points[index].memory_busy_percent;
    trials[index].spread = std::max(trials[index].spread, kLeastMemorySpread);
  }
  return trials;
}

}  // namespace

SavingsEstimator::SavingsEstimator(const Curve& curve)
    : top_(std::ranges::max(curve.points, {}, &CurvePoint::cap_watts)) {
  const CurvePoint lowest = std::ranges::min(curve.points, {}, &CurvePoint::cap_watts);
  const SpeedCurve speeds(likeliest_trials(curve), lowest.cap_watts);
  // A program that no measured cap slowed may begin to slow anywhere under its draw.
  const bool slowed = lowest.power_watts.value_or(0) >= kUncappedRatio * lowest.cap_watts;
  const double lowest_watts = slowed ? kLowestTableRatio * top_.cap_watts : lowest.cap_watts * (1 - kTableStep);
  for (int step = 0; top_.cap_watts * (1 - step * kTableStep) >= lowest_watts; ++step) {
    const auto [slowdown, error] = speeds.at(static_cast<int>(std::lround(top_.cap_watts * (1 - step * kTableStep))));
    if (error > kMaxSpeedError) break;
    speeds_.push_back(1 - slowdown);
  }
}

std::optional<double> SavingsEstimator::speed_at(int cap_watts) const {
  const double place = std::max(0.0, 1 - 1.0 * cap_watts / top_.cap_watts) / kTableStep;
  const auto above = static_cast<std::size_t>(place);
  const auto below = static_cast<std::size_t>(std::ceil(place - 1e-9));
  if (std::max(above, below) >= speeds_.size()) return std::nullopt;
  return std::lerp(speeds_[above], speeds_[below], place - std::floor(place));
}

std::optional<SavingRates> SavingsEstimator::rates(int cap_watts, int own_watts, double power_watts) const {
  if (!top_.power_watts || power_watts <= 0) return std::nullopt;
  const double own_power_watts = std::min<double>(*top_.power_watts, own_watts);
  if (cap_watts >= own_watts || power_watts < kUncappedRatio * std::min<double>(cap_watts, own_power_watts))
    return SavingRates();
  const bool top_held_it = *top_.power_watts >= kUncappedRatio * top_.cap_watts;
  const auto speed = speed_at(cap_watts);
  const auto own_speed = speed_at(own_watts);
  if (!speed || !own_speed || (cap_watts >= top_.cap_watts && top_held_it)) return std::nullopt;
  if (cap_watts * kUncappedRatio > own_power_watts) return SavingRates();
  const double ratio = *speed / *own_speed;
  return SavingRates{own_power_watts * ratio / power_watts - 1, (1 - ratio) / power_watts};
}

const SavingsEstimator* SavingsMeter::estimator_for(const CurveSet& curves, const Gpu& gpu,
                                                    const std::string& program) {
  const Curve* curve = curves.find(gpu, program);
  if (curve == nullptr) return nullptr;
  if (by_curve_.size() > kMaxCurves) by_curve_.clear();
  return &by_curve_.try_emplace(curve->id, *curve).first->second;
}

}  // namespace gpuwatt::tuning
