#include "daemon/tuning/speed_meter.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace gpuwatt::tuning {
namespace {

constexpr std::size_t kBatches = 8;
constexpr std::size_t kMinParts = 4;
constexpr double kMinBusyPercent = 5;
constexpr double kBurstEdgeSeconds = 0.7;  // The sensors are averages over about this long.
constexpr double kRestingPowerRatio = 0.6;
constexpr double kMinPauseSeconds = 1.5;  // A report may be late by a second.
constexpr double kMinPauseRatio = 1.0 / 3;
constexpr double kRoundingError = 0.29;  // The standard deviation of rounding to whole numbers.

struct Part {
  double value;
  double seconds;
};

/// Neighbouring readings are alike, so the error is taken from the means of a few long batches.
std::optional<Mean> mean_of(const std::vector<Part>& parts) {
  if (parts.size() < kMinParts) return std::nullopt;
  const std::size_t count = std::min(kBatches, parts.size());
  std::vector<Part> sums(count);
  Part total{};
  for (std::size_t index = 0; index < parts.size(); ++index) {
    for (Part* sum : {&sums[index * count / parts.size()], &total}) {
      sum->value += parts[index].value * parts[index].seconds;
      sum->seconds += parts[index].seconds;
    }
  }
  const double mean = total.value / total.seconds;
  if (!(mean > 0)) return std::nullopt;
  double variance = 0;
  for (const Part& sum : sums) variance += std::pow(sum.value / sum.seconds / mean - 1, 2);
  return Mean{mean, std::sqrt(variance / static_cast<double>(count * (count - 1)))};
}

/// Without evaluations and checkpoints.
std::vector<Part> step_rates(const std::vector<StepCount>& counts) {
  std::vector<Part> rates;
  for (std::size_t index = 1; index < counts.size(); ++index) {
    const double seconds = counts[index].seconds - counts[index - 1].seconds;
    rates.push_back({(counts[index].steps - counts[index - 1].steps) / seconds, seconds});
  }
  if (rates.empty()) return rates;
  std::vector<Part> sorted = rates;
  std::ranges::sort(sorted, {}, &Part::value);
  std::erase_if(rates, [usual = sorted[sorted.size() / 2].value](const Part& rate) {
    return rate.seconds * (1 - rate.value / usual) > std::max(kMinPauseSeconds, kMinPauseRatio * rate.seconds);
  });
  return rates;
}

}  // namespace

const std::optional<Mean>& SpeedWindow::by(SpeedSignal signal) const {
  return *std::array{&steps, &memory, &clock}[static_cast<std::size_t>(signal)];
}

CurvePoint SpeedWindow::point(int cap_watts, SpeedSignal signal) const {
  const auto value = [](const std::optional<Mean>& mean) { return mean ? std::optional(mean->value) : std::nullopt; };
  return {cap_watts, by(signal)->value, by(signal)->spread, value(power_watts), value(memory), value(core_clock_mhz)};
}

void SpeedMeter::add_sample(Duration uptime, const Sample& sample, bool working) {
  const double time = to_seconds(uptime);
  const double seconds = time - last_time_.value_or(time);
  last_time_ = time;
  if (seconds <= 0) return;
  const bool continues = in_burst_;
  in_burst_ = working && sample.busy_percent.value_or(100) >= kMinBusyPercent;
  if (!in_burst_) return;
  std::optional<double> clock = sample.core_clock_mhz;
  if (clock) *clock *= sample.busy_percent.value_or(100) / 100;
  readings_.push_back(
      {time, seconds, !continues, sample.memory_busy_percent, clock, sample.core_clock_mhz, sample.power_watts});
  worked_seconds_ += seconds;
}

void SpeedMeter::add_steps(const StepCount& count) {
  if (!counts_.empty() && (count.steps < counts_.back().steps || count.seconds < counts_.back().seconds))
    counts_.clear();  // Another job.
  if (counts_.empty() || (count.steps > counts_.back().steps && count.seconds > counts_.back().seconds))
    counts_.push_back(count);
}

std::vector<SpeedMeter::Reading> SpeedMeter::inner_readings() const {
  // A resting card can read a full load, and is still called working for a moment. Its power gives it away.
  double peak_watts = 0;
  for (const Reading& reading : readings_) peak_watts = std::max(peak_watts, reading.power_watts.value_or(0));
  const auto rests = [&](const Reading& reading) {
    return reading.power_watts.value_or(peak_watts) < kRestingPowerRatio * peak_watts;
  };
  std::vector<Reading> inner;
  for (auto first = readings_.begin(); first != readings_.end();) {
    const auto end = std::find_if(first + 1, readings_.end(), [&](const Reading& reading) {
      return reading.starts_burst || rests(reading) != rests(*first);
    });
    const bool ended = end != readings_.end() || !in_burst_;
    std::copy_if(first, end, std::back_inserter(inner), [&](const Reading& reading) {
      return !rests(reading) && reading.time >= first->time + kBurstEdgeSeconds &&
             (!ended || reading.time <= (end - 1)->time - kBurstEdgeSeconds);
    });
    first = end;
  }
  return inner;
}

SpeedWindow SpeedMeter::window() const {
  const std::vector<Reading> inner = inner_readings();
  const auto parts_of = [&](std::optional<double> Reading::*member) {
    std::vector<Part> parts;
    for (const Reading& reading : inner) {
      if (reading.*member) parts.push_back({*(reading.*member), reading.seconds});
    }
    return parts;
  };
  const std::vector<Part> memory = parts_of(&Reading::memory);
  SpeedWindow window{0,
                     mean_of(step_rates(counts_)),
                     mean_of(memory),
                     mean_of(parts_of(&Reading::clock)),
                     mean_of(parts_of(&Reading::core_clock_mhz)),
                     mean_of(parts_of(&Reading::power_watts))};
  for (const Reading& reading : inner) window.seconds += reading.seconds;
  // The activity is in whole percent, and a reading that never moves does not average its rounding away.
  if (window.memory &&
      std::ranges::min(memory, {}, &Part::value).value == std::ranges::max(memory, {}, &Part::value).value)
    window.memory->spread = kRoundingError / window.memory->value;
  return window;
}

}  // namespace gpuwatt::tuning
