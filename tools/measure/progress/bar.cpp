#include "tools/measure/progress/bar.hpp"

#include <algorithm>
#include <array>

#include "tools/measure/downsample.hpp"

namespace gpuwatt::measure {
namespace {

constexpr double kSteadyFactor = 1.25;
constexpr double kRoundingSeconds = 1e-6;

}  // namespace

void Timeline::add(const Interval& interval) {
  if (ticks_.empty()) ticks_.push_back({interval.from, 0, 0});
  const Tick last = ticks_.back();
  ticks_.push_back(last);
  extend(interval);
  downsample(ticks_);
}

void Timeline::extend(const Interval& interval) {
  if (size() == 0) return;
  Tick& last = ticks_.back();
  last = {std::max(last.time, interval.to), last.seconds + interval.seconds(), last.work + interval.work};
  lumpy_ = interval.lumpy;
}

Interval Timeline::at(std::size_t tick) const {
  const Tick& before = ticks_[tick - 1];
  const Tick& end = ticks_[tick];
  const double from = end.time - (end.seconds - before.seconds);
  return {from < before.time + kRoundingSeconds ? before.time : from, end.time, end.work - before.work, lumpy_};
}

std::vector<Interval> Timeline::within(double from, double to) const {
  std::vector<Interval> found;
  const auto first = static_cast<std::size_t>(std::ranges::lower_bound(ticks_, from, {}, &Tick::time) - ticks_.begin());
  for (std::size_t tick = std::max<std::size_t>(first, 1); tick < ticks_.size() && ticks_[tick].time <= to; ++tick) {
    if (const Interval interval = at(tick); interval.from >= from) found.push_back(interval);
  }
  return found;
}

bool Timeline::is_steady(double min_seconds) const {
  // Compare the rates of the last two stretches. Each has at least two intervals, and half of `min_seconds`.
  std::size_t tick = size();
  std::array<double, 2> rates{};
  for (double& rate : rates) {
    const std::size_t end = tick;
    for (; end - tick < 2 || ticks_[end].seconds - ticks_[tick].seconds < min_seconds / 2; --tick) {
      if (tick == 0) return false;
    }
    rate = (ticks_[end].work - ticks_[tick].work) / (ticks_[end].seconds - ticks_[tick].seconds);
  }
  return std::ranges::max(rates) <= kSteadyFactor * std::ranges::min(rates);
}

}  // namespace gpuwatt::measure
