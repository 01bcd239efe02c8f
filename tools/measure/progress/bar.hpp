#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "tools/measure/progress/count.hpp"

namespace gpuwatt::measure {

/// Counts that come closer together than this came in one write or flush, and are one tick.
inline constexpr double kBurstSeconds = 0.05;

/// From one tick to the next. A tick is a moment at which a count was seen to change.
struct Interval {
  double from = 0;
  double to = 0;
  double work = 0;
  bool lumpy = false;  ///< The work may have been done at other times, as when a counter grows only as requests end.

  double seconds() const { return to - from; }
};

/// Intervals in order, in bounded memory. Old ones are merged, which keeps the sums of their work and time.
class Timeline {
 public:
  void add(const Interval& interval);
  /// Makes the last interval longer by this one.
  void extend(const Interval& interval);

  /// Those that lie wholly within the span.
  std::vector<Interval> within(double from, double to) const;
  Interval last() const { return size() == 0 ? Interval() : at(ticks_.size() - 1); }
  std::size_t size() const { return ticks_.empty() ? 0 : ticks_.size() - 1; }
  double seconds() const { return ticks_.empty() ? 0 : ticks_.back().seconds; }

  /// Whether it has gone on for `min_seconds`, and its rate has stopped changing.
  bool is_steady(double min_seconds) const;

 private:
  struct Tick {
    double time;
    double seconds;  ///< Of all the intervals so far.
    double work;
  };

  Interval at(std::size_t tick) const;

  std::vector<Tick> ticks_;
  bool lumpy_ = false;
};

using BarId = std::size_t;

/// One loop of a job, over all the times that it ran.
struct BarRecord {
  std::string name;
  double total = 0;
  bool nested = false;  ///< It ran while another bar of the same name and total was waiting.
  double rate = 0;      ///< Of late; 0 if unknown.

  Role role = Role::unknown;
  bool requested = false;
  bool unlabelled = false;
  bool counts_steps = false;  ///< Its label or the job's log says so, even if another loop runs in each.
  bool falls = false;         ///< Its value goes down too often to be a count.
  bool unfinished = false;
  std::string pattern;
  std::string line;

  double work = 0;  ///< Of the passes that have ended.
  std::size_t passes = 0;
  std::size_t moved_at = 0;  ///< These two are the log's number of changes at the time.
  std::size_t pass_began_at = 0;
  bool encloses = false;        ///< Another bar ran from its start between two of this one's ticks.
  std::set<BarId> runs_inside;  ///< The bars that it interrupted, or followed each time.

  Timeline alone;        ///< The intervals in which nothing else ran.
  Timeline interrupted;  ///< The others.

  /// Whether it has steps of its own, as a loop over epochs has not.
  bool runs_alone() const { return alone.size() > 0 && alone.size() * 10 >= interrupted.size(); }
  const Timeline& timeline() const { return runs_alone() ? alone : interrupted; }
};

using Bars = std::map<BarId, BarRecord>;

}  // namespace gpuwatt::measure
