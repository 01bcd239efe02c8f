#pragma once

// The tune policy on one card. No clock, file or thread is touched here.

#include <map>
#include <set>

#include "daemon/tuning/curves.hpp"
#include "daemon/tuning/speed_meter.hpp"

namespace gpuwatt::tuning {

struct Goal {
  double max_slowdown = 0.05;
  Duration settle = 10s;
  Duration measure = 20s;

  bool operator==(const Goal&) const = default;
};

struct Observation {
  const Gpu& gpu;
  const CurveSet& curves;
  Instant now;
  int own_watts = 0;  ///< The cap that the card has without any policy.
  int floor_watts = 0;
  int allowed_watts = 0;         ///< What the limits that are known by now leave it.
  std::optional<int> cap_watts;  ///< As it reads.
  Reason obstacle;               ///< Why nothing can be measured now, if there is more to that than the above.
  Duration sampled_at{};
  const Sample& sample;
  std::set<std::string> workers;  ///< Programs. One that cannot be seen is "".
  std::set<std::string> holders;
  bool spans_cards = false;  ///< A worker works on another card too.
  std::optional<StepCount> steps;
};

struct Advice {
  TuningStatus status;  ///< Its `cap_watts` is the ceiling.
  bool measuring = false;
  std::optional<Curve> learned;  ///< It must be among the curves of the next observation.
};

/// Searches for the cap of a program that works alone, and then holds the cap that its curve gives for as long as the
/// card behaves as the curve says.
class CardTuner {
 public:
  Advice observe(const Observation& seen, const Goal& goal);

 private:
  /// What a curve gives for the present goal.
  struct Choice {
    std::int64_t curve = 0;
    std::optional<int> cap_watts;  ///< Empty if the curve does not reach far enough, or no longer holds.
    double slowdown = 0;
    SpeedSignal signal = SpeedSignal::clock;
  };

  /// All that is about the present programs alone.
  struct Run {
    std::set<std::string> programs;
    std::optional<Duration> at_cap_since;  ///< Since when the card has been undisturbed at the cap that is measured.
    std::optional<Duration> held_lower_since;
    SpeedMeter meter;
    double next_look_seconds = 0;
    Duration sampled_at{};
    std::optional<SpeedSignal> signal;
    std::vector<CurvePoint> points;  ///< Of the search.
    std::optional<int> trial_watts;
    bool searched = false;
    std::vector<SpeedWindow> held;  ///< The latest windows at the held cap.
    int setbacks = 0;
    Duration resume_at{};
    Reason setback;
  };

  void follow_workers(const Observation& seen);
  const Choice& choose(const Observation& seen, const std::string& program);
  Advice share(const Observation& seen);
  Advice hold(const Observation& seen, const Choice& choice);
  Advice search(const Observation& seen);
  std::optional<Curve> take_trial(const Observation& seen, const SpeedWindow& window);
  /// Gives a window once it is complete. With `signal`, that takes longer where the signal is noisy.
  std::optional<SpeedWindow> measure(const Observation& seen, int cap_watts, std::optional<SpeedSignal> signal);
  void restart_window();
  void start_again(const Observation& seen, Reason why);

  Goal goal_;
  SearchLimits limits_;
  std::map<std::string, Choice> choices_;  ///< By program.
  Duration observed_at_{};
  Duration others_worked_{};  ///< For how long other programs than the run's have worked in their place.
  Run run_;
};

}  // namespace gpuwatt::tuning
