#pragma once

#include <limits>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "protocol/measured.hpp"
#include "tools/measure/progress/tracker.hpp"

namespace gpuwatt::measure {

/// The progress that a job has shown, sorted into bars. Threads may share it.
///
/// A job shows several: loading, tokenising, training, evaluating. The time in which a bar was not the one running
/// belongs to none of its intervals, and so is left out of measurements.
class ProgressLog {
 public:
  using Bar = BarId;
  static constexpr Bar kOnlyBar = 0;                                 ///< Of a source of rates or intervals.
  static constexpr Bar kStepsBar = std::numeric_limits<Bar>::max();  ///< The optimizer's steps, which outrank the rest.

  void add(double time, const Count& count);
  void add(double time, double count) { add(time, Count{.value = count}); }

  void note(TrainerLog line);

  /// For a source that gives work, not counts. An interval of no length adds to the work, but is not timed.
  void add_interval(const Interval& interval, std::string_view pattern, std::string_view line);

  /// For a source that gives a rate, which held for `seconds`.
  void add_rate(double time, double seconds, double rate, std::string_view pattern, std::string_view line);
  /// The latest that was more than 0.
  std::optional<double> last_rate() const;

  /// As add_interval, for kStepsBar.
  void add_steps(const Interval& interval);
  /// The job's processes made steps side by side that were not the same ones.
  void doubt_steps();
  /// They run in a compiled or captured graph, where they cannot be counted.
  void lose_steps();
  /// The time, while a process of the job has an optimizer.
  void expect_steps(std::optional<double> time);
  std::optional<double> expects_steps_since() const;
  /// The job was at work then, though no bar moved.
  void note_activity(double time);

  /// Sets what reports should say about the source, or clears it.
  void warn(std::string_view warning);

  /// When any count last changed.
  std::optional<double> last_change() const;

  /// The bar that is moving now, if it may be the job's work, has gone on for `min_seconds` and has a steady rate.
  std::optional<Bar> steady_bar(double min_seconds) const;

  /// The bar that is likeliest to be the job's work. Unless it is kStepsBar, it has an interval at least.
  std::optional<Bar> main_bar() const;

  /// Whether another bar has turned out to be likelier.
  bool outranked(Bar bar) const;

  /// Those that lie wholly within the span.
  std::vector<Interval> intervals(Bar bar, double from, double to) const;

  /// The bar's latest interval.
  Interval last_interval(Bar bar) const;

  /// Whether the bar has a total and is well short of it, so that it will go on after a pause.
  bool unfinished(Bar bar) const;

  /// All that the bar has counted, less what a resumed job had done before, and when it got there.
  struct Reached {
    double work;
    double time;
  };
  Reached reached(Bar bar) const;

  /// What was counted, if anything was, and what else was seen. Empty if the source showed no line.
  std::optional<Measured> measured(std::optional<Bar> bar) const;

  /// Notes for a report that counts this bar, or none. They quote nothing that the job printed.
  std::vector<std::string> notes(std::optional<Bar> bar) const;

  /// Whether what the bar counts may not be the job's work.
  bool is_doubtful(Bar bar) const;

  /// What was seen and why each was passed over, as lines to append to a message; empty if nothing was.
  std::string why_not_steady() const;

  /// Once the job has ended.
  void close();

 private:
  const BarRecord& record(Bar bar) const;
  bool prefers_steps() const;
  std::vector<std::string> doubts(Bar bar) const;

  mutable std::mutex mutex_;
  BarTracker tracker_;
  BarRecord steps_{.pattern = "steps", .line = "the steps of PyTorch's optimizer"};
  bool steps_doubtful_ = false;
  bool steps_lost_ = false;
  std::optional<double> expects_steps_since_;
  std::optional<double> last_change_;
  std::optional<double> last_rate_;
  std::string warning_;
  bool closed_ = false;
};

}  // namespace gpuwatt::measure
