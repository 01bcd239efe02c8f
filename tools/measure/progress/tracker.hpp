#pragma once

#include <optional>
#include <utility>

#include "tools/measure/progress/bar.hpp"

namespace gpuwatt::measure {

/// Sorts a job's counts into bars.
///
/// A series is the counts that have one name and total. A pass is one rise of a series, such as an epoch, and goes on
/// after an evaluation has interrupted it. Passes that are alike make one bar.
class BarTracker {
 public:
  /// Returns whether the count has changed.
  bool add(double time, const Count& count);

  void note(TrainerLog line) { trainer_log_ = line; }

  /// Ends every pass.
  void close();

  /// The bar for a source that has only one, and gives intervals in place of counts.
  BarRecord& only_bar() { return bars_[0]; }

  const Bars& bars() const { return bars_; }
  double work(BarId id) const;

  /// The line of a longer training bar that has been drawn but has not moved, so that `bar` only precedes it.
  std::optional<std::string> awaited_line(const BarRecord& bar) const;

  /// The lines of the series that are in no bar.
  std::vector<std::string> unmoved_lines() const;

 private:
  struct Tick {
    double time;
    double count;
  };

  struct Pass {
    std::vector<Tick> recent;
    double burst_start = 0;
    double first = 0;
    std::optional<double> base;  ///< The count before its first step, once that is known.
    Role role = Role::unknown;
    bool nested = false;
    bool counts_steps = false;
    bool lags = false;       ///< It showed a loss at 0, so it counts each step only as the next one ends.
    bool completed = false;  ///< The next pass began when its last line was due, so it reached its total.
    bool last_was_alone = true;
    std::size_t began_at = 0;  ///< These two are `changes_` at the time.
    std::size_t moved_at = 0;
    std::vector<std::pair<Interval, bool>> pending;  ///< Until it has a bar; with whether each ran alone.
    std::optional<BarId> bar;

    double count() const { return recent.back().count; }
    double last_rise() const { return recent.size() < 2 ? 0 : count() - recent[recent.size() - 2].count; }
    double start() const;
    bool leaps_to(Tick tick) const;
  };

  struct Series {
    Count latest;  ///< Without its views.
    std::string line;
    std::optional<Pass> pass;
    std::optional<Pass> waiting;  ///< It stopped short when the count fell, and may go on.
    bool nests = false;           ///< A pass has gone on after waiting.
    bool stops_short = false;     ///< One has not.
    std::size_t rises = 0;
    std::size_t falls = 0;  ///< Other than those that start a loop again.
    std::size_t seen_at = 0;
  };

  Series& series_of(const Count& count);
  void note_redraw(const Count& count, Pass& pass);
  bool move(Series& series, Tick tick);
  void begin(Series& series, Tick tick);
  void fall(Series& series, Tick tick);
  void rise(Series& series, Pass& pass, Tick tick);
  void record(Series& series, Pass& pass, const Interval& interval, bool alone, bool extends);
  void note_bars_inside(const Pass& pass, BarId id);
  void assign(const Series& series, Pass& pass);
  BarId bar_for(const Series& series, const Pass& pass, double rate);
  void end(const Series& series, std::optional<Pass>& pass);
  void end_all(Series& series);

  std::map<std::pair<std::string, double>, Series> series_;
  Bars bars_;
  BarId next_bar_ = 0;
  std::size_t changes_ = 0;
  std::size_t bar_drawn_at_ = 0;               ///< When a drawn bar last began a pass.
  TrainerLog trainer_log_ = TrainerLog::none;  ///< The line that the next redraw would follow.
  bool sampling_ = false;                      ///< The last count was of a sampling bar that has more to do.
};

}  // namespace gpuwatt::measure
