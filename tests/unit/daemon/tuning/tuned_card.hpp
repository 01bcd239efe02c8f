#pragma once

// A card with a program on it, under a CardTuner, in simulated time.

#include <cmath>
#include <functional>
#include <random>

#include "daemon/tuning/card_tuner.hpp"

namespace gpuwatt::tuning {

struct Program {
  std::string name = "train.py";
  std::function<double(double)> speed = [](double watts) { return std::pow(watts / 300, 0.2926); };
  std::function<double(double)> power = [](double watts) { return watts; };
  double clock_exponent = 1.3;  ///< The clock falls as the speed to this power.
  double memory_exponent = 1;
  double clock_noise = 0.005;
  double memory_noise = 0.02;
  double step_noise = 0.02;
  bool reports_steps = false;
};

class TunedCard {
 public:
  explicit TunedCard(unsigned seed = 1) : random_(seed) {}

  void trust_memory() { curves.memory_checks = {{gpu.model, true}}; }
  double slowdown() const { return 1 - program.speed(cap_watts) / program.speed(own_watts); }
  TuningPhase phase() const { return advice.status.phase; }

  void run(Duration span) {
    for (const Duration end = now_.uptime + span; now_.uptime < end;) step();
  }

  bool run_until(TuningPhase wanted, Duration limit = 30min) {
    for (const Duration end = now_.uptime + limit; now_.uptime < end;) {
      step();
      if (phase() == wanted) return true;
    }
    return false;
  }

  Gpu gpu{.id = "0000:03:00.0", .model = "1002:7551"};
  CurveSet curves;
  CardTuner tuner;
  Goal goal;
  Program program;
  int own_watts = 300;
  int floor_watts = 210;
  int cap_watts = 300;
  int other_limit_watts = 1000;  ///< As a budget's, which the tuner is not told of.
  std::function<bool(Duration)> works = [](Duration) { return true; };
  bool holds = true;
  bool gives_clock = true;
  bool spans_cards = false;
  std::string second_worker;
  Advice advice;
  int writes = 0;

 private:
  double noisy(double value, double noise) { return value * (1 + noise * std::normal_distribution<double>()(random_)); }

  void step() {
    const Duration span = advice.measuring ? 200ms : 1s;
    now_ = now_ + span;
    const bool working = holds && works(now_.uptime);
    const double speed = program.speed(cap_watts);
    // At rest, it reads as an RDNA card with a model loaded can.
    Sample sample{.busy_percent = 100, .memory_busy_percent = 0, .power_watts = 90, .core_clock_mhz = 3200};
    if (working) {
      worked_at_ = now_.uptime;
      sample.memory_busy_percent =
          std::round(noisy(40 * std::pow(speed, program.memory_exponent), program.memory_noise));
      sample.power_watts = noisy(program.power(cap_watts), 0.01);
      sample.core_clock_mhz = noisy(2800 * std::pow(speed, program.clock_exponent), program.clock_noise);
    }
    while (working && next_step_.seconds <= to_seconds(now_.uptime)) {
      last_step_ = next_step_;
      next_step_ = {last_step_.steps + 1, last_step_.seconds + noisy(1 / speed, program.step_noise)};
    }
    if (!working) next_step_.seconds += to_seconds(span);
    if (!gives_clock) sample.core_clock_mhz.reset();

    Observation seen{gpu, curves, now_, own_watts, floor_watts, own_watts, cap_watts, {}, now_.uptime, sample};
    if (holds) seen.holders = {program.name};
    if (holds && now_.uptime - worked_at_ < 2s) seen.workers = seen.holders;  // Work is seen to end late.
    if (!second_worker.empty()) {
      seen.holders.insert(second_worker);
      seen.workers.insert(second_worker);
    }
    seen.spans_cards = spans_cards;
    if (program.reports_steps) seen.steps = last_step_;
    advice = tuner.observe(seen, goal);
    if (advice.learned) curves.learn(*advice.learned);
    const int target = std::min(advice.status.cap_watts.value_or(own_watts), other_limit_watts);
    writes += std::exchange(cap_watts, target) != target ? 1 : 0;
  }

  std::mt19937 random_;
  Instant now_{WallTime(), 1h};
  Duration worked_at_{};
  StepCount last_step_{0, 3600};
  StepCount next_step_{1, 3601};
};

}  // namespace gpuwatt::tuning
