#pragma once

// A program's speed over one window, by each signal.

#include <optional>
#include <vector>

#include "protocol/curves.hpp"
#include "protocol/gpu.hpp"

namespace gpuwatt::tuning {

/// What a job last reported.
struct StepCount {
  double steps = 0;
  double seconds = 0;  ///< When it had done so many, on any one clock.
  int reporter_pid = 0;
};

struct Mean {
  double value = 0;
  double spread = 0;  ///< Its relative standard error.
};

struct SpeedWindow {
  double seconds = 0;  ///< Of work.
  std::optional<Mean> steps;
  std::optional<Mean> memory;  ///< The memory controller's activity.
  std::optional<Mean> clock;   ///< The load times the core clock.
  std::optional<Mean> core_clock_mhz;
  std::optional<Mean> power_watts;

  const std::optional<Mean>& by(SpeedSignal signal) const;
  /// The signal must be there.
  CurvePoint point(int cap_watts, SpeedSignal signal) const;
};

/// Only the inside of each burst of work counts, so a server's rests and a trainer's checkpoints are not slowness.
class SpeedMeter {
 public:
  void add_sample(Duration uptime, const Sample& sample, bool working);
  void add_steps(const StepCount& count);

  /// An upper bound of the window's seconds, which is cheap.
  double worked_seconds() const { return worked_seconds_; }
  SpeedWindow window() const;

 private:
  struct Reading {
    double time;
    double seconds;  ///< Since the sample before.
    bool starts_burst;
    std::optional<double> memory, clock, core_clock_mhz, power_watts;
  };

  std::vector<Reading> inner_readings() const;

  std::vector<Reading> readings_;
  std::vector<StepCount> counts_;
  std::optional<double> last_time_;
  bool in_burst_ = false;
  double worked_seconds_ = 0;
};

}  // namespace gpuwatt::tuning
