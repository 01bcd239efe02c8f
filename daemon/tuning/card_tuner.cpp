#include "daemon/tuning/card_tuner.hpp"

#include <algorithm>
#include <cmath>

#include "protocol/wording/tuning.hpp"

namespace gpuwatt::tuning {
namespace {

constexpr Duration kMaxSwitchDelay = 4s;  // A shorter burst of another program moves no cap.
constexpr Duration kMaxObservationGap = 2s;
constexpr Duration kWriteDelay = 3s;
constexpr Duration kMaxPause = 1h;
constexpr double kTargetSpread = 0.004;  // Six measurements that are as good place the slowdown within a point.
constexpr double kMaxMeasureFactor = 6;
constexpr double kCurveReach = 0.95;  // How far under its lowest point a curve is believed.
constexpr double kStuckPowerRatio = 0.92;
constexpr double kStuckClockRatio = 0.997;
// How far a card may be from a curve while the work is the same: between the curve's points, and on another card.
constexpr double kClockSpread = 0.005;
constexpr double kMemorySpread = 0.015;
constexpr double kOtherCardSpread = 0.03;

/// One card's steps and memory activity also fall when another card of the job is slowed. Its clock does not.
std::optional<SpeedSignal> best_signal(const Observation& seen, const SpeedWindow& window) {
  if (!seen.spans_cards && window.steps) return SpeedSignal::steps;
  if (!seen.spans_cards && window.memory && window.memory->value >= kMinMemoryPercent &&
      seen.curves.trusts_memory(seen.gpu)) {
    return SpeedSignal::memory;
  }
  return window.clock ? std::optional(SpeedSignal::clock) : std::nullopt;
}

/// Between the nearest points on either side.
std::optional<double> expected_at(const Curve& curve, int cap_watts, std::optional<double> CurvePoint::*figure) {
  std::vector<CurvePoint> points = curve.points;
  std::ranges::sort(points, {}, &CurvePoint::cap_watts);
  const auto above =
      std::min(std::ranges::lower_bound(points, cap_watts, {}, &CurvePoint::cap_watts), points.end() - 1);
  const CurvePoint& high = *above;
  const CurvePoint& low = above == points.begin() ? high : *(above - 1);
  if (!(low.*figure) || !(high.*figure)) return std::nullopt;
  if (low.cap_watts == high.cap_watts) return high.*figure;
  return std::lerp(*(low.*figure), *(high.*figure),
                   1.0 * (cap_watts - low.cap_watts) / (high.cap_watts - low.cap_watts));
}

/// Whether the card's clock, memory activity or draw has lastingly left the curve, as when the program does other work.
bool has_left_curve(std::span<const SpeedWindow> held, const Curve& curve, int cap_watts, bool same_card) {
  const auto left = [&](std::optional<Mean> SpeedWindow::*measured, std::optional<double> CurvePoint::*figure,
                        double spread) {
    const auto expected = expected_at(curve, cap_watts, figure);
    std::vector<Trial> trials;
    for (const SpeedWindow& window : held) {
      if (const auto& mean = window.*measured) trials.push_back({cap_watts, mean->value, mean->spread});
    }
    return expected > 0 && has_shifted(trials, {cap_watts, *expected, same_card ? spread : kOtherCardSpread});
  };
  return left(&SpeedWindow::core_clock_mhz, &CurvePoint::core_clock_mhz, kClockSpread) ||
         left(&SpeedWindow::power_watts, &CurvePoint::power_watts, kMemorySpread) ||
         (expected_at(curve, cap_watts, &CurvePoint::memory_busy_percent) >= kMinMemoryPercent &&
          left(&SpeedWindow::memory, &CurvePoint::memory_busy_percent, kMemorySpread));
}

/// A card draws less only by running slower, so a clock that reads the same all the while is not the real one.
bool clock_is_stuck(const CurvePoint& top, const CurvePoint& point) {
  return top.power_watts && point.power_watts && *point.power_watts < kStuckPowerRatio * *top.power_watts &&
         point.core_clock_mhz > kStuckClockRatio * top.core_clock_mhz.value_or(0);
}

Advice waiting(Reason why) {
  return {{.reason = std::move(why)}};
}

}  // namespace

Advice CardTuner::observe(const Observation& seen, const Goal& goal) {
  if (goal != goal_ || seen.own_watts != limits_.top_watts || seen.floor_watts != limits_.floor_watts) {
    *this = {};
    goal_ = goal;
    limits_ = {seen.floor_watts, seen.own_watts, goal.max_slowdown};
  }
  follow_workers(seen);
  Advice advice;
  if (seen.floor_watts >= seen.own_watts) {
    advice = waiting(why::tuning_at_floor(seen.own_watts));
  } else if (run_.programs.empty()) {
    advice = waiting(why::tuning_no_worker());
  } else if (run_.programs.contains("")) {
    advice = waiting(why::tuning_unseen_worker());
  } else if (run_.programs.size() > 1) {
    advice = share(seen);
  } else {
    const Choice choice = choose(seen, *run_.programs.begin());
    advice = choice.cap_watts ? hold(seen, choice) : search(seen);
    advice.status.program = *run_.programs.begin();
  }
  advice.status.gpu = seen.gpu.id;
  return advice;
}

// A program that rests keeps its cap and its search for as long as it holds the card.
void CardTuner::follow_workers(const Observation& seen) {
  const Duration passed = std::min(seen.now.uptime - std::exchange(observed_at_, seen.now.uptime), kMaxObservationGap);
  if (seen.workers.empty() && std::ranges::includes(seen.holders, run_.programs)) return;
  others_worked_ = seen.workers == run_.programs ? Duration() : others_worked_ + passed;
  if (others_worked_ <= std::min(goal_.settle, kMaxSwitchDelay)) return;
  others_worked_ = {};
  run_ = {seen.workers};
  std::erase_if(choices_, [&](const auto& entry) { return !seen.holders.contains(entry.first); });
}

const CardTuner::Choice& CardTuner::choose(const Observation& seen, const std::string& program) {
  const Curve* curve = seen.curves.find(seen.gpu, program);
  Choice& choice = choices_[program];
  if (choice.curve == (curve != nullptr ? curve->id : 0)) return choice;
  choice = {};
  restart_window();
  run_.held.clear();
  if (curve == nullptr) return choice;

  const SpeedCurve speeds(trials_of(curve->points), limits_.floor_watts);
  const int cap_watts = safe_cap(speeds, limits_);
  const int lowest_watts = std::ranges::min(curve->points, {}, &CurvePoint::cap_watts).cap_watts;
  const bool reaches = speeds.top().cap_watts >= limits_.top_watts && cap_watts >= kCurveReach * lowest_watts;
  choice = {curve->id, std::nullopt, speeds.slowdown(cap_watts, limits_.top_watts), curve->signal};
  if (std::exchange(run_.searched, false) || reaches) choice.cap_watts = cap_watts;
  return choice;
}

Advice CardTuner::share(const Observation& seen) {
  int highest_watts = 0;
  for (const std::string& program : run_.programs) {
    const auto cap_watts = choose(seen, program).cap_watts;
    if (!cap_watts) return waiting(why::tuning_several_workers());
    highest_watts = std::max(highest_watts, *cap_watts);
  }
  return {{.phase = TuningPhase::holding, .cap_watts = highest_watts, .reason = why::tuning_holding_several()}};
}

Advice CardTuner::hold(const Observation& seen, const Choice& choice) {
  const std::string& program = *run_.programs.begin();
  run_.points.clear();
  run_.trial_watts.reset();
  run_.signal.reset();
  if (const auto window = measure(seen, *choice.cap_watts, std::nullopt)) {
    if (run_.held.size() == kLastingMeasurements) run_.held.erase(run_.held.begin());
    run_.held.push_back(*window);
    const Curve& curve = *seen.curves.find(seen.gpu, program);
    const bool changed = has_left_curve(run_.held, curve, *choice.cap_watts, curve.gpu == seen.gpu.id);
    if (changed || best_signal(seen, *window).value_or(choice.signal) < choice.signal) {
      choices_[program].cap_watts.reset();
      start_again(seen, why::tuning_unsteady());
    }
  }
  return {{.phase = TuningPhase::holding,
           .cap_watts = choice.cap_watts,
           .slowdown = choice.slowdown,
           .signal = choice.signal,
           .reason = why::tuning_holding(program, std::round(goal_.max_slowdown * 1000) / 10)}};
}

Advice CardTuner::search(const Observation& seen) {
  if (seen.now.uptime < run_.resume_at) return waiting(run_.setback);
  const int cap_watts = run_.trial_watts.value_or(limits_.top_watts);
  // A budget's ceiling is not known yet, so it shows only in the cap that the card stays at.
  if (seen.cap_watts >= cap_watts) run_.held_lower_since.reset();
  if (seen.cap_watts < cap_watts && !run_.held_lower_since) run_.held_lower_since = seen.now.uptime;
  const bool held_lower = seen.now.uptime - run_.held_lower_since.value_or(seen.now.uptime) > kWriteDelay;
  const auto window =
      measure(seen, cap_watts, run_.signal.value_or(seen.steps ? SpeedSignal::steps : SpeedSignal::clock));
  if (!seen.obstacle.empty()) return waiting(seen.obstacle);
  if (seen.allowed_watts < cap_watts || held_lower) return waiting(why::tuning_held_lower(cap_watts));

  Advice advice{
      {.phase = TuningPhase::searching,
       .cap_watts = cap_watts,
       .signal = run_.signal,
       .reason = why::tuning_measuring(*run_.programs.begin(), cap_watts, run_.points.size() + 1, kMaxTrials)},
      !seen.workers.empty()};
  if (window) advice.learned = take_trial(seen, *window);
  return advice;
}

std::optional<Curve> CardTuner::take_trial(const Observation& seen, const SpeedWindow& window) {
  const auto best = best_signal(seen, window);
  if (run_.points.empty()) run_.signal = best;
  if (!best || *best > *run_.signal || !window.by(*run_.signal)) {
    start_again(seen, best ? why::tuning_unsteady() : why::tuning_no_signal());
    return std::nullopt;
  }
  run_.points.push_back(window.point(run_.trial_watts.value_or(limits_.top_watts), *run_.signal));
  if (run_.signal == SpeedSignal::clock && clock_is_stuck(run_.points.front(), run_.points.back())) {
    start_again(seen, why::tuning_clock_stuck());
    run_.resume_at = Duration::max();
    return std::nullopt;
  }
  const SearchStep step = next_step(trials_of(run_.points), limits_);
  run_.trial_watts = step.cap_watts;
  if (step.cap_watts != run_.points.back().cap_watts) run_.at_cap_since.reset();
  if (step.action == SearchStep::Action::restart) start_again(seen, why::tuning_unsteady());
  if (step.action != SearchStep::Action::hold) return std::nullopt;
  run_.searched = true;
  return make_curve(seen.gpu, *run_.programs.begin(), CurveSource::policy, *run_.signal, seen.now.wall,
                    std::exchange(run_.points, {}));
}

std::optional<SpeedWindow> CardTuner::measure(const Observation& seen, int cap_watts,
                                              std::optional<SpeedSignal> signal) {
  const bool working = seen.workers == run_.programs;
  if (seen.cap_watts != cap_watts || !seen.obstacle.empty()) {
    restart_window();
    return std::nullopt;
  }
  if (!run_.at_cap_since) run_.at_cap_since = seen.now.uptime;
  if (seen.now.uptime - *run_.at_cap_since < goal_.settle) return std::nullopt;
  if (std::exchange(run_.sampled_at, seen.sampled_at) == seen.sampled_at) return std::nullopt;
  run_.meter.add_sample(seen.sampled_at, seen.sample, working);
  if (seen.steps && working) run_.meter.add_steps(*seen.steps);

  const double least_seconds = to_seconds(goal_.measure);
  const double worked_seconds = run_.meter.worked_seconds();
  if (worked_seconds < std::max(least_seconds, run_.next_look_seconds)) return std::nullopt;
  run_.next_look_seconds = worked_seconds + least_seconds / 4;
  const SpeedWindow window = run_.meter.window();
  const auto& mean = window.by(signal.value_or(SpeedSignal::clock));
  const bool precise = window.seconds >= least_seconds && mean && (!signal || mean->spread <= kTargetSpread);
  if (!precise && worked_seconds < kMaxMeasureFactor * least_seconds) return std::nullopt;
  run_.meter = {};
  run_.next_look_seconds = 0;
  return window;
}

void CardTuner::restart_window() {
  run_.at_cap_since.reset();
  run_.meter = {};
  run_.next_look_seconds = 0;
}

// Each setback that soon follows another doubles the pause, so that a program whose work keeps changing is left alone.
void CardTuner::start_again(const Observation& seen, Reason why) {
  constexpr int kMaxDoublings = 16;
  if (seen.now.uptime - run_.resume_at > kMaxPause) run_.setbacks = 0;
  const int pauses = (1 << std::min(run_.setbacks++, kMaxDoublings)) - 1;
  run_.resume_at = seen.now.uptime + std::min(pauses * static_cast<int>(kMaxTrials) * goal_.measure, kMaxPause);
  run_.setback = std::move(why);
  run_.points.clear();
  run_.trial_watts.reset();
  run_.signal.reset();
  restart_window();
}

}  // namespace gpuwatt::tuning
