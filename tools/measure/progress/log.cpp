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
  const auto found = tracker_.bars().find(bar);
  return found == tracker_.bars().end() ? forgotten : found->second;
}

std::optional<double> ProgressLog::last_change() const {
  const std::lock_guard lock(mutex_);
  return last_change_;
}

std::optional<ProgressLog::Bar> ProgressLog::steady_bar(double min_seconds) const {
  const std::lock_guard lock(mutex_);
  const auto bar = choose_current_bar(tracker_.bars());
  if (!bar || tracker_.awaited_line(record(*bar))) return std::nullopt;
  const Timeline& timeline = record(*bar).timeline();
  const bool moving = last_change_ <= timeline.last().to + kMovingFactor * timeline.last().seconds();
  return moving && timeline.is_steady(min_seconds) ? bar : std::nullopt;
}

std::optional<ProgressLog::Bar> ProgressLog::main_bar() const {
  const std::lock_guard lock(mutex_);
  return choose_main_bar(tracker_.bars(), closed_ ? 1 : kMinIntervalsWhileRunning);
}

bool ProgressLog::outranked(Bar bar) const {
  const std::lock_guard lock(mutex_);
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

double ProgressLog::work(Bar bar) const {
  const std::lock_guard lock(mutex_);
  return tracker_.work(bar);
}

std::optional<Measured> ProgressLog::measured(std::optional<Bar> bar) const {
  const std::lock_guard lock(mutex_);
  const Bars& bars = tracker_.bars();
  if (bar && !bars.contains(*bar)) bar.reset();
  Measured measured;
  if (bar) measured = {record(*bar).pattern, shown(record(*bar).line)};

  std::vector<Bar> others;
  for (const auto& [id, other] : bars) {
    if (id != bar && !other.line.empty()) others.push_back(id);
  }
  std::ranges::stable_sort(others, std::greater(), [&](Bar id) { return record(id).timeline().seconds(); });
  for (const Bar id : others) {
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
  std::vector<std::string> notes;
  if (bar && !record(*bar).line.empty() && record(*bar).timeline().size() > 0)
    notes = doubts_about(tracker_.bars(), *bar);
  if (!warning_.empty()) notes.push_back(warning_);
  return notes;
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
