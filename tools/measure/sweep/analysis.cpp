#include "tools/measure/sweep/analysis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/format.hpp"

namespace gpuwatt::measure {
namespace {

constexpr double kMinWideSpread = 0.02;
constexpr double kWideShareOfLimit = 0.25;
constexpr double kMinFatalDrift = 0.05;
constexpr double kNoiseStandardErrors = 2;
constexpr double kMinNoise = 0.005;
constexpr double kNotableDrift = 0.02;
constexpr double kUnreachedCapRatio = 0.9;
constexpr std::string_view kByClockLimit = "clock_limit";

void add_point_notes(Sweep& sweep, std::size_t gpu_count) {
  std::optional<int> unreached;
  auto& notes = sweep.notes;
  for (const auto& point : sweep.points) {
    if (point.paused_seconds > 0) {
      notes.push_back(fmt::format("At {} W, a pause of {:.0f} s was left out.", point.cap_watts, point.paused_seconds));
    }
    const int held = point.held_watts.value_or(point.cap_watts);
    if (point.too_hot) {
      notes.push_back(fmt::format("At {} W, the card slowed itself for heat; with better cooling it would be faster.",
                                  point.cap_watts));
    }
    if (point.limited_by == kByClockLimit) {
      notes.push_back(
          fmt::format("At {} W, a clock limit held the card, so that point is not compared.", point.cap_watts));
    } else if (!point.limited_by.empty()) {
      notes.push_back(fmt::format("At {} W, {} held the card to {} W, so that point is not compared.", point.cap_watts,
                                  point.limited_by.c_str(), held));
    } else if (!ran_at_its_cap(point)) {
      notes.push_back(fmt::format("At {} W, the card's cap read {} W on average, so that point is not compared.",
                                  point.cap_watts, held));
    } else if (!point.compared) {
      notes.push_back(
          fmt::format("At {} W, the spread stayed wide (±{}), so that point is not compared; try a longer --measure.",
                      point.cap_watts, format_percent(point.spread)));
    } else if (!unreached &&
               point.power_watts.value_or(held) < kUnreachedCapRatio * held * static_cast<double>(gpu_count)) {
      unreached = point.cap_watts;
    }
  }
  if (unreached) {
    notes.push_back(fmt::format("At {} W the work drew well under the cap, so higher caps matter little.", *unreached));
  }
  if (!std::ranges::all_of(sweep.points, &SweepPoint::settled)) {
    notes.emplace_back("Power or temperature was still moving at the points marked unsettled; try a longer --settle.");
  }
}

std::string summary_of(const SweepPoint& chosen, const SweepPoint& best, double max_slowdown) {
  auto text =
      fmt::format("{} W is the lowest cap within {:g}% of the best throughput", chosen.cap_watts, 100 * max_slowdown);
  if (&chosen == &best) return text + ", and the fastest.";
  text += fmt::format(": {} slower than {} W", format_percent(chosen.slowdown), best.cap_watts);
  if (!chosen.throughput_per_watt || !best.throughput_per_watt) return text + ".";
  const double saving = 1 - *best.throughput_per_watt / *chosen.throughput_per_watt;
  return fmt::format("{}, on {} {} energy for the same work.", text, format_percent(std::abs(saving)),
                     saving < 0 ? "more" : "less");
}

/// Why `compared`, the points that count, cannot carry a recommendation.
std::optional<std::string> obstacle(const Sweep& sweep, const std::vector<SweepPoint>& compared) {
  if (compared.size() < 2) return "fewer than two caps could be compared";
  for (const SweepPoint& point : sweep.points) {
    if (point.cap_watts > compared.back().cap_watts && ran_at_its_cap(point)) {
      return fmt::format("{} W may be the fastest, and its speed is too uncertain", point.cap_watts);
    }
  }
  if (std::abs(sweep.drift.value_or(0)) <= std::max(kMinFatalDrift, sweep.max_slowdown)) return std::nullopt;
  return fmt::format("the speed at one cap changed by {} meanwhile", format_percent(std::abs(*sweep.drift)));
}

void recommend(Sweep& sweep, const std::vector<SweepPoint>& points) {
  const auto& best = *std::ranges::max_element(points, {}, &SweepPoint::throughput);
  const double drift = sweep.drift.value_or(0);
  const auto& chosen = *std::ranges::find_if(points, [&](auto& point) { return point.slowdown <= sweep.max_slowdown; });
  sweep.recommended_watts = chosen.cap_watts;
  sweep.summary = summary_of(chosen, best, sweep.max_slowdown);
  const auto& efficient = *std::ranges::max_element(points, {}, &SweepPoint::throughput_per_watt);
  if (efficient.throughput_per_watt > 0) sweep.most_efficient_watts = efficient.cap_watts;

  // The smallest slowdown that can be told from none.
  const auto noise = [&](const SweepPoint& point) {
    const double error = std::hypot(point.spread.value_or(0), best.spread.value_or(0));
    return std::max({kNoiseStandardErrors * error, std::abs(drift), kMinNoise});
  };
  sweep.within_noise = std::ranges::all_of(points, [&](auto& point) { return point.slowdown <= noise(point); });
  const auto borderline = std::ranges::find_if(points, [&](auto& point) {
    return &point != &best && point.cap_watts <= chosen.cap_watts &&
           std::abs(point.slowdown - sweep.max_slowdown) < noise(point);
  });
  if (*sweep.within_noise) {
    sweep.notes.emplace_back("The differences in throughput are within noise; a longer --measure may tell them apart.");
  } else if (borderline != points.end()) {
    sweep.notes.push_back(
        fmt::format("The slowdown at {} W is within noise of the limit, so another sweep may recommend another cap.",
                    borderline->cap_watts));
  }
  if (std::abs(drift) > kNotableDrift) {
    sweep.notes.push_back(fmt::format("The first point was {} {} when repeated: the card or the job drifted.",
                                      format_percent(std::abs(drift)), drift < 0 ? "slower" : "faster"));
  }
}

/// Moves the last point to `repeat`. If only the repeat can be compared, it changes places with the first.
void take_repeat(Sweep& sweep) {
  SweepPoint& first = sweep.points.front();
  SweepPoint repeat = sweep.points.back();
  if (repeat.compared && !first.compared) std::swap(first, repeat);
  const bool same_cap = std::abs(first.held_watts.value_or(0) - repeat.held_watts.value_or(0)) <= 1;
  if (same_cap && !is_wide(std::max(first.spread, repeat.spread), sweep.max_slowdown)) {
    sweep.drift = repeat.throughput / first.throughput - 1;
  }
  sweep.repeat = repeat;
  sweep.points.pop_back();
}

}  // namespace

bool ran_at_its_cap(const SweepPoint& point) {
  return point.limited_by.empty() && std::abs(point.held_watts.value_or(point.cap_watts) - point.cap_watts) <= 1;
}

bool is_wide(std::optional<double> spread, double max_slowdown) {
  return spread > std::max(kMinWideSpread, kWideShareOfLimit * max_slowdown);
}

SweepPoint make_sweep_point(int cap_watts, const Measurement& measured, const PowerLogs& logs) {
  SweepPoint point{.cap_watts = cap_watts,
                   .power_watts = measured.power_watts,
                   .throughput = measured.throughput,
                   .throughput_per_watt = measured.throughput_per_watt(),
                   .spread = measured.spread,
                   .seconds = measured.seconds,
                   .ticks = measured.ticks,
                   .settled = measured.settled,
                   .paused_seconds = measured.paused_seconds,
                   .from = measured.from,
                   .to = measured.to};
  for (const PowerLog* log : logs) {
    const auto mean = [&](Quantity quantity) { return log->mean(quantity, measured.from, measured.to); };
    point.temperature_celsius = std::max(point.temperature_celsius, mean(&PowerReading::celsius));
    point.core_clock_mhz = std::max(point.core_clock_mhz, mean(&PowerReading::core_clock_mhz));
    // A run of --each can fall between two readings.
    auto readings = log->between(measured.from, measured.to);
    auto held = whole_watts(mean(&PowerReading::cap_watts));
    if (const auto latest = log->latest(); latest && readings.empty()) {
      readings.push_back(*latest);
      held = whole_watts(latest->cap_watts);
    }
    if (held && std::abs(*held - cap_watts) >= std::abs(point.held_watts.value_or(cap_watts) - cap_watts))
      point.held_watts = held;
    const auto mostly = [&](bool PowerReading::*flag) {
      return 2 * std::ranges::count(readings, true, flag) > std::ssize(readings);
    };
    point.too_hot = point.too_hot || mostly(&PowerReading::too_hot);
    point.settled = point.settled && !mostly(&PowerReading::clock_limit_moving);
    if (mostly(&PowerReading::at_fixed_clock_limit)) point.limited_by = std::string(kByClockLimit);
    for (const auto& reading : readings) {
      if (reading.target_watts.value_or(cap_watts) < cap_watts) point.limited_by = reading.cap_source.text();
    }
  }
  return point;
}

Sweep analyse_sweep(std::vector<SweepPoint> points, bool complete, double max_slowdown, std::size_t gpu_count) {
  Sweep sweep{.complete = complete,
              .points = std::move(points),
              .max_slowdown = max_slowdown,
              .summary = "The sweep was cut short, and recommends nothing."};
  if (sweep.points.empty()) return sweep;
  for (auto& point : sweep.points) point.compared = ran_at_its_cap(point) && !is_wide(point.spread, max_slowdown);
  if (complete) take_repeat(sweep);
  std::ranges::sort(sweep.points, {}, &SweepPoint::cap_watts);
  const double best = std::ranges::max(sweep.points, {}, [](const SweepPoint& point) {
                        return std::pair(point.compared, point.throughput);
                      }).throughput;
  for (auto& point : sweep.points) point.slowdown = 1 - point.throughput / best;
  if (complete) {
    sweep.repeat->slowdown = 1 - sweep.repeat->throughput / best;
    std::vector<SweepPoint> compared;
    std::ranges::copy_if(sweep.points, std::back_inserter(compared), &SweepPoint::compared);
    const auto why_not = obstacle(sweep, compared);
    if (why_not) sweep.summary = fmt::format("The sweep recommends nothing: {}.", *why_not);
    if (!why_not) recommend(sweep, compared);
  }
  add_point_notes(sweep, gpu_count);
  return sweep;
}

}  // namespace gpuwatt::measure
