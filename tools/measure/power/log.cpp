#include "tools/measure/power/log.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "tools/measure/downsample.hpp"

namespace gpuwatt::measure {
namespace {

constexpr double kCounterStepSeconds = 0.15;  // NVIDIA's counter moves about ten times a second.

}  // namespace

void PowerLog::add(PowerReading reading) {
  const std::lock_guard lock(mutex_);
  Energy total;
  if (!entries_.empty()) {
    const Entry& last = entries_.back();
    if (reading.time <= last.time) return;
    total = last.total;
    if (!in_gap_ && (last.resting || reading.resting)) {
      total.resting_seconds += reading.time - last.time;
    } else if (!in_gap_ && last.counter_joules && reading.counter_joules >= last.counter_joules) {
      // A short span may catch a step of the counter too many, and so show more watts than the card ever read. That
      // much energy is put off to the next spans.
      const double seconds = reading.time - last.time;
      const double joules = *reading.counter_joules - *last.counter_joules + deferred_joules_;
      const double watts = std::max({last.watts.value_or(0), reading.watts.value_or(0), 0.0});
      deferred_joules_ = std::clamp(joules - watts * seconds, 0.0, watts * kCounterStepSeconds);
      total.joules += joules - deferred_joules_;
      total.seconds += seconds;
    }
  }
  in_gap_ = false;
  entries_.push_back({std::move(reading), total});
  downsample(entries_);
}

void PowerLog::mark_gap() {
  const std::lock_guard lock(mutex_);
  in_gap_ = true;
}

std::optional<PowerReading> PowerLog::latest() const {
  const std::lock_guard lock(mutex_);
  if (entries_.empty()) return std::nullopt;
  return static_cast<const PowerReading&>(entries_.back());
}

std::vector<PowerReading> PowerLog::between(double from, double to) const {
  const std::lock_guard lock(mutex_);
  const auto first = std::ranges::lower_bound(entries_, from, {}, &Entry::time);
  return {first, std::ranges::upper_bound(first, entries_.end(), to, {}, &Entry::time)};
}

std::optional<double> PowerLog::mean(Quantity quantity, double from, double to) const {
  double sum = 0;
  int count = 0;
  for (const auto& reading : between(from, to)) {
    sum += (reading.*quantity).value_or(0);
    count += reading.*quantity ? 1 : 0;
  }
  return count > 0 ? std::optional(sum / count) : std::nullopt;
}

Energy PowerLog::energy(double from, double to) const {
  const std::lock_guard lock(mutex_);
  const auto start = total_at(from);
  const auto end = total_at(to);
  return {end.joules - start.joules, end.seconds - start.seconds, end.resting_seconds - start.resting_seconds};
}

Energy PowerLog::total_at(double time) const {
  const auto after = std::ranges::upper_bound(entries_, time, {}, &Entry::time);
  if (after == entries_.begin()) return {};
  const Entry& before = *(after - 1);
  if (after == entries_.end()) return before.total;
  const double share = (time - before.time) / (after->time - before.time);
  return {std::lerp(before.total.joules, after->total.joules, share),
          std::lerp(before.total.seconds, after->total.seconds, share),
          std::lerp(before.total.resting_seconds, after->total.resting_seconds, share)};
}

std::optional<int> whole_watts(std::optional<double> watts) {
  return watts ? std::optional(static_cast<int>(std::lround(*watts))) : std::nullopt;
}

}  // namespace gpuwatt::measure
