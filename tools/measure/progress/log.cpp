#include "tools/measure/progress/log.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/text.hpp"
#include "tools/measure/progress/choice.hpp"

namespace gpuwatt::measure {
namespace {

constexpr std::size_t kMinIntervalsWhileRunning = 3;
constexpr std::size_t kMaxOtherBars = 8;
constexpr double kMovingFactor = 5;
constexpr double kMinPreludeFactor = 100;
constexpr double kMinOutlastingSeconds = 60;

std::string shown(std::string_view line) {
  return printable(trim(line));
}

}  // namespace

void ProgressLog::add(double time, const Count& count) {
  const std::lock_guard lock(mutex_);
  if (tracker_.add(time, count)) last_change_ = time;
}

void ProgressLog::note(TrainerLog line) {
  const std::lock_guard lock(mutex_);
  tracker_.note(line);
}

void ProgressLog::add_interval(const Interval& interval, std::string_view pattern, std::string_view line) {
  const std::lock_guard lock(mutex_);
  BarRecord& bar = tracker_.only_bar();
  bar.pattern = pattern;
  if (interval.work > 0 || bar.line.empty()) bar.line = line;
  if (interval.work <= 0) return;
  bar.work += interval.work;
  if (interval.seconds() > 0) bar.alone.add(interval);
  last_change_ = interval.to;
}

void ProgressLog::add_rate(double time, double seconds, double rate, std::string_view pattern, std::string_view line) {
  add_interval({time - seconds, time, rate * seconds}, pattern, line);
  const std::lock_guard lock(mutex_);
  if (rate > 0) last_rate_ = rate;
}

void ProgressLog::add_steps(const Interval& interval) {
  const std::lock_guard lock(mutex_);
  steps_.work += interval.work;
  if (interval.seconds() > 0) steps_.alone.add(interval);
}

void ProgressLog::doubt_steps() {
  const std::lock_guard lock(mutex_);
  steps_doubtful_ = true;
}

void ProgressLog::lose_steps() {
  const std::lock_guard lock(mutex_);
  steps_lost_ = true;
  warning_ = "The optimizer steps inside a compiled or captured graph, where its steps cannot be counted.";
}

void ProgressLog::expect_steps(std::optional<double> time) {
  const std::lock_guard lock(mutex_);
  if (!time || !expects_steps_since_) expects_steps_since_ = time;
}

std::optional<double> ProgressLog::expects_steps_since() const {
  const std::lock_guard lock(mutex_);
  return expects_steps_since_;
}

void ProgressLog::note_activity(double time) {
  const std::lock_guard lock(mutex_);
  last_change_ = std::max(last_change_.value_or(time), time);
}

/// Unless they were only a moment's preparation for other work, as when a server fits a few parameters as it starts.
bool ProgressLog::prefers_steps() const {
  if (steps_.work == 0 || steps_lost_) return false;
  const auto shown_bar = choose_main_bar(tracker_.bars(), kMinIntervalsWhileRunning);
  if (!shown_bar || is_auxiliary(record(*shown_bar).role)) return true;
  return record(*shown_bar).alone.seconds() <
         std::max(kMinOutlastingSeconds, kMinPreludeFactor * steps_.alone.seconds());
}

std::vector<std::string> ProgressLog::doubts(Bar bar) const {
  if (bar == kStepsBar && steps_doubtful_)
    return {"Several processes trained side by side, with unlike numbers of steps. Only the furthest was counted."};
  const bool was_read = bar != kStepsBar && !record(bar).line.empty() && record(bar).timeline().size() > 0;
  return was_read ? doubts_about(tracker_.bars(), bar) : std::vector<std::string>();
}

std::optional<double> ProgressLog::last_rate() const {
  const std::lock_guard lock(mutex_);
  return last_rate_;
}

void ProgressLog::warn(std::string_view warning) {
  const std::lock_guard lock(mutex_);
  warning_ = warning;
}

const BarRecord& ProgressLog::record(Bar bar) const {
  static const BarRecord forgotten;
  if (bar == kStepsBar) return steps_;
  const auto found = tracker_.bars().find(bar);
  return found == tracker_.bars().end() ? forgotten : found->second;
}

std::optional<double> ProgressLog::last_change() const {
  const std::lock_guard lock(mutex_);
  return last_change_;
}

std::optional<ProgressLog::Bar> ProgressLog::steady_bar(double min_seconds) const {
  const std::lock_guard lock(mutex_);
  const auto bar = prefers_steps() ? kStepsBar : choose_current_bar(tracker_.bars());
  if (!bar || tracker_.awaited_line(record(*bar))) return std::nullopt;
  const Timeline& timeline = record(*bar).timeline();
  const bool moving = last_change_ <= timeline.last().to + kMovingFactor * timeline.last().seconds();
  return moving && timeline.is_steady(min_seconds) ? bar : std::nullopt;
}

std::optional<ProgressLog::Bar> ProgressLog::main_bar() const {
  const std::lock_guard lock(mutex_);
  if (prefers_steps()) return kStepsBar;
  return choose_main_bar(tracker_.bars(), closed_ ? 1 : kMinIntervalsWhileRunning);
}

bool ProgressLog::outranked(Bar bar) const {
  const std::lock_guard lock(mutex_);
  if (prefers_steps() || bar == kStepsBar) return prefers_steps() != (bar == kStepsBar);
  return is_outranked(tracker_.bars(), record(bar));
}

std::vector<Interval> ProgressLog::intervals(Bar bar, double from, double to) const {
  const std::lock_guard lock(mutex_);
  return record(bar).timeline().within(from, to);
}

Interval ProgressLog::last_interval(Bar bar) const {
  const std::lock_guard lock(mutex_);
  return record(bar).timeline().last();
}

bool ProgressLog::unfinished(Bar bar) const {
  const std::lock_guard lock(mutex_);
  return record(bar).unfinished;
}

ProgressLog::Reached ProgressLog::reached(Bar bar) const {
  const std::lock_guard lock(mutex_);
  const BarRecord& counted = record(bar);
  return {bar == kStepsBar ? steps_.work : tracker_.work(bar),
          std::max(counted.alone.last().to, counted.interrupted.last().to)};
}

std::optional<Measured> ProgressLog::measured(std::optional<Bar> bar) const {
  const std::lock_guard lock(mutex_);
  const Bars& bars = tracker_.bars();
  if (bar && bar != kStepsBar && !bars.contains(*bar)) bar.reset();
  Measured measured;
  if (bar) measured = {record(*bar).pattern, shown(record(*bar).line)};

  std::vector<Bar> others;
  for (const auto& [id, other] : bars) {
    if (id != bar && !other.line.empty()) others.push_back(id);
  }
  std::ranges::stable_sort(others, std::greater(), [&](Bar id) { return record(id).timeline().seconds(); });
  for (const Bar id : others) {
    if (bar == kStepsBar) {
      measured.other_bars.push_back({shown(record(id).line), "the optimizer's steps are exact"});
      continue;
    }
    const bool early = !bar && !is_auxiliary(record(id).role) && tracker_.awaited_line(record(id));
    std::string reason(early ? "it runs before a training bar that has not moved yet" : why_passed_over(bars, id, bar));
    if (!bar && is_auxiliary(record(id).role) && !record(id).requested) {
      reason += fmt::format(" (--progress '{}' counts it)", record(id).pattern);
    }
    measured.other_bars.push_back({shown(record(id).line), std::move(reason)});
  }
  for (const auto& line : bar ? std::vector<std::string>() : tracker_.unmoved_lines()) {
    if (!line.empty()) measured.other_bars.push_back({shown(line), "it never grew"});
  }
  measured.other_bars.resize(std::min(measured.other_bars.size(), kMaxOtherBars));
  return measured.line.empty() && measured.other_bars.empty() ? std::nullopt : std::optional(measured);
}

std::vector<std::string> ProgressLog::notes(std::optional<Bar> bar) const {
  const std::lock_guard lock(mutex_);
  auto notes = bar ? doubts(*bar) : std::vector<std::string>();
  if (!warning_.empty()) notes.push_back(warning_);
  return notes;
}

bool ProgressLog::is_doubtful(Bar bar) const {
  const std::lock_guard lock(mutex_);
  return !doubts(bar).empty();
}

std::string ProgressLog::why_not_steady() const {
  std::string text;
  for (const auto& note : notes(std::nullopt)) text += "\n  " + note;
  const auto seen = measured(std::nullopt).value_or(Measured());
  for (const auto& bar : seen.other_bars) text += fmt::format("\n  Passed over, as {}: {}", bar.reason, bar.line);
  return text;
}

void ProgressLog::close() {
  const std::lock_guard lock(mutex_);
  tracker_.close();
  closed_ = true;
}

}  // namespace gpuwatt::measure
