#include "tools/measure/progress/tracker.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "tools/measure/progress/choice.hpp"

namespace gpuwatt::measure {
namespace {

constexpr std::size_t kIntervalsToAssign = 3;
constexpr std::size_t kRecentTicks = 5;
constexpr std::size_t kMaxSeries = 64;
constexpr std::size_t kMaxBars = 24;
constexpr std::size_t kMaxOtherChanges = 2;  // Of other counts between two ticks. More mean another loop.
constexpr std::size_t kMinRisesPerFall = 4;
constexpr double kLeapFactor = 10;
constexpr double kSameBarFactor = 4;  // No cap changes a job's rate by as much.

double rate_of(const Interval& interval) {
  return interval.work / interval.seconds();
}

/// Whether the label says that it is training, so that its passes are one bar whatever their totals and rates.
bool is_named_training(const Count& count, Role role) {
  return count.drawn && role == Role::training && !count.name.empty();
}

}  // namespace

double BarTracker::Pass::start() const {
  // Most logs show their first count after the first step, not before it.
  return base.value_or(first <= count() - first ? 0 : first);
}

bool BarTracker::Pass::leaps_to(Tick tick) const {
  if (recent.size() < 2) return false;
  const Interval lately{recent.front().time, recent.back().time, count() - recent.front().count};
  return tick.count - count() > kLeapFactor * std::max(lately.work, rate_of(lately) * (tick.time - lately.to));
}

bool BarTracker::add(double time, const Count& count) {
  Series& series = series_of(count);
  series.latest = count;
  series.latest.line = series.latest.digits = {};
  series.line = count.line;
  const bool changed = move(series, {time, count.value});
  series.seen_at = changes_;
  sampling_ = count.role == Role::sampling && count.value < count.total;
  if (!series.pass) return changed;

  Pass& pass = *series.pass;
  if (count.role != Role::unknown && pass.role != Role::training) pass.role = count.role;
  if (!changed) note_redraw(count, pass);
  pass.lags = pass.lags || (count.shows_loss && count.value == 0 && !changed);
  if (changed && count.value == count.total && count.value > pass.first) assign(series, pass);
  if (const auto found = pass.bar ? bars_.find(*pass.bar) : bars_.end(); found != bars_.end()) {
    BarRecord& bar = found->second;
    bar.line = series.line;
    bar.pattern = count.pattern;
    bar.role = std::max(bar.role, pass.role);
    bar.counts_steps = bar.counts_steps || pass.counts_steps;
    bar.falls = series.falls > 1 && series.falls * kMinRisesPerFall > series.rises;
    bar.unfinished = count.value + 2 * pass.last_rise() < 0.9 * count.total;
    bar.moved_at = pass.moved_at;
  }
  return changed;
}

void BarTracker::note_redraw(const Count& count, Pass& pass) {
  if (trainer_log_ == TrainerLog::none || !count.drawn || count.role != Role::unknown) return;
  if (trainer_log_ == TrainerLog::evaluation && count.value >= count.total) return;
  trainer_log_ = TrainerLog::none;
  pass.role = Role::training;
  pass.counts_steps = true;
}

BarTracker::Series& BarTracker::series_of(const Count& count) {
  const std::pair key{count.name, count.total};
  if (series_.size() >= kMaxSeries && !series_.contains(key)) {
    // The job's main count may be the oldest, during an evaluation that shows many others.
    const auto least = std::ranges::min_element(series_, {}, [](const auto& entry) {
      return std::pair{entry.second.rises >= kIntervalsToAssign && entry.second.latest.value != entry.first.second,
                       entry.second.seen_at};
    });
    end_all(least->second);
    series_.erase(least);
  }
  return series_[key];
}

bool BarTracker::move(Series& series, Tick tick) {
  if (!series.pass) {
    begin(series, tick);
    return true;
  }
  const Pass& pass = *series.pass;
  const double step = tick.count - pass.count();
  // Another rank of a distributed job may be a step behind.
  const bool stale = !series.latest.drawn && step == -pass.last_rise() && tick.count > pass.first;
  if (step == 0 || stale) return false;

  const bool broken = step < 0 || (series.latest.total == 0 && pass.leaps_to(tick));
  const double resumed_step = series.waiting ? tick.count - series.waiting->count() : -1;
  const bool resumes = resumed_step >= 0 && (broken || (resumed_step == 0 && pass.recent.size() == 1 && series.nests));
  if (resumes && resumed_step <= 2 * series.waiting->last_rise() && tick.count > series.waiting->first) {
    end(series, series.pass);
    series.pass = std::exchange(series.waiting, std::nullopt);
    series.nests = true;
    if (resumed_step > 0) rise(series, *series.pass, tick);
  } else if (step < 0) {
    fall(series, tick);
  } else if (broken) {
    end(series, series.pass);
    begin(series, tick);
  } else {
    rise(series, *series.pass, tick);
  }
  return true;
}

void BarTracker::begin(Series& series, Tick tick) {
  const Count& count = series.latest;
  Pass pass{.recent = {tick}, .burst_start = tick.time, .first = tick.count};
  pass.began_at = pass.moved_at = ++changes_;
  pass.counts_steps = count.name.starts_with("step") || count.name.starts_with("iter");
  if (count.drawn) {
    trainer_log_ = TrainerLog::none;
    pass.base = tick.count <= 1 ? 0 : tick.count;
    pass.nested = series.waiting && count.total > 0 && count.role == Role::unknown && !series.stops_short;
    bar_drawn_at_ = changes_;
  }
  pass.role = sampling_ && count.role == Role::unknown ? Role::auxiliary : count.role;
  series.pass = std::move(pass);
}

void BarTracker::fall(Series& series, Tick tick) {
  if (!series.pass) return;
  const Pass& pass = *series.pass;
  const double total = series.latest.total;
  const bool restarts = (pass.count() > pass.first || pass.count() == total) && tick.count <= pass.count() / 2;
  const bool finished = total > 0 && total - pass.count() < 2 * pass.last_rise();
  series.pass->completed = restarts && finished && !series.latest.drawn && total - pass.count() <= pass.last_rise();
  if (!restarts) ++series.falls;
  if (series.waiting && series.nests && pass.nested) {
    end(series, series.pass);
  } else if (!series.waiting && restarts && (!finished || series.nests)) {
    assign(series, *series.pass);
    series.waiting = std::exchange(series.pass, std::nullopt);
  } else {
    series.stops_short = series.stops_short || pass.nested;
    end_all(series);
  }
  begin(series, tick);
  if (restarts && total > 0) series.pass->base = 0;
}

void BarTracker::rise(Series& series, Pass& pass, Tick tick) {
  const Tick last = pass.recent.back();
  tick.time = std::max(tick.time, last.time);
  const Interval interval{last.time, tick.time, tick.count - last.count};
  const bool alone = changes_ - pass.moved_at <= kMaxOtherChanges && bar_drawn_at_ <= pass.moved_at;
  if (tick.time - pass.burst_start < kBurstSeconds || tick.time == last.time) {
    pass.recent.back() = tick;
    if (pass.recent.size() > 1) record(series, pass, interval, pass.last_was_alone, true);
  } else {
    if (pass.recent.size() == kRecentTicks) pass.recent.erase(pass.recent.begin());
    pass.recent.push_back(tick);
    pass.burst_start = tick.time;
    pass.last_was_alone = alone;
    record(series, pass, interval, alone, false);
    if (pass.recent.size() == 3) pass.base = pass.start();
  }
  if (!alone) assign(series, pass);
  if (!alone && pass.bar) note_bars_inside(pass, *pass.bar);
  ++series.rises;
  pass.moved_at = ++changes_;
}

void BarTracker::record(Series& series, Pass& pass, const Interval& interval, bool alone, bool extends) {
  if (pass.bar && !bars_.contains(*pass.bar)) pass.bar.reset();
  if (pass.bar) {
    BarRecord& bar = bars_.at(*pass.bar);
    Timeline& timeline = alone ? bar.alone : bar.interrupted;
    extends ? timeline.extend(interval) : timeline.add(interval);
  } else if (!extends) {
    pass.pending.emplace_back(interval, alone);
    if (pass.pending.size() == kIntervalsToAssign) assign(series, pass);
  } else if (!pass.pending.empty()) {
    pass.pending.back().first.to = interval.to;
    pass.pending.back().first.work += interval.work;
  }
}

void BarTracker::note_bars_inside(const Pass& pass, BarId id) {
  for (auto& [key, series] : series_) {
    if (series.pass && series.pass->began_at > pass.moved_at && series.pass->recent.size() > 1) {
      assign(series, *series.pass);
    }
  }
  if (!bars_.contains(id)) return;
  for (auto& [other_id, other] : bars_) {
    // A count that has only begun, or has no end, may be running alongside.
    if (other_id == id || other.pass_began_at <= pass.moved_at || other.unfinished || other.total == 0) continue;
    other.runs_inside.insert(id);
    bars_.at(id).runs_inside.erase(other_id);
    bars_.at(id).encloses = true;
  }
}

void BarTracker::assign(const Series& series, Pass& pass) {
  if (pass.bar) return;
  auto& pending = pass.pending;
  double rate = 0;
  if (pending.size() == kIntervalsToAssign) {
    // The median, since a first step is often far slower than the rest.
    std::array rates{rate_of(pending[0].first), rate_of(pending[1].first), rate_of(pending[2].first)};
    std::ranges::sort(rates);
    rate = rates[1];
    // A resumed Hugging Face Trainer draws its bar at 0, and then at the step after its checkpoint.
    const Interval& opening = pending[0].first;
    if (series.latest.drawn && opening.work > kSameBarFactor * (pending[1].first.work + pending[2].first.work) &&
        pass.first == 0 && rate_of(opening) > 2 * rate && series.rises < kIntervalsToAssign) {
      pass.base = opening.work - 1;
      pending.erase(pending.begin());
    }
  }
  const BarId id = bar_for(series, pass, rate);
  pass.bar = id;
  BarRecord& bar = bars_.at(id);
  for (const auto& [interval, alone] : std::exchange(pending, {})) (alone ? bar.alone : bar.interrupted).add(interval);
  // Of two bars that take turns, such as training and validation, the later follows the earlier.
  for (auto& [other_id, other] : bars_) {
    const bool follows = other_id > id && other.pass_began_at > bar.moved_at && !other.unfinished;
    if (follows && other.passes > 1 && other.role <= bar.role && !other.encloses) other.runs_inside.insert(id);
  }
  ++bar.passes;
  bar.pass_began_at = pass.began_at;
  bar.moved_at = pass.moved_at;
  if (rate > 0) bar.rate = rate;
}

BarId BarTracker::bar_for(const Series& series, const Pass& pass, double rate) {
  const Count& count = series.latest;
  for (auto entry = bars_.rbegin(); entry != bars_.rend(); ++entry) {
    const BarRecord& bar = entry->second;
    if (bar.name != count.name || bar.nested != pass.nested || is_auxiliary(bar.role) != is_auxiliary(pass.role))
      continue;
    const bool same_rate =
        rate == 0 || bar.rate == 0 || std::max(rate, bar.rate) <= kSameBarFactor * std::min(rate, bar.rate);
    const bool similar_total = std::max(bar.total, count.total) <= 2 * std::min(bar.total, count.total);
    if (is_named_training(count, pass.role) ? similar_total : bar.total == count.total && same_rate)
      return entry->first;
  }
  if (bars_.size() >= kMaxBars) {
    const auto main = choose_main_bar(bars_, 1);
    const BarId oldest = std::ranges::min_element(bars_, {}, [&](const auto& entry) {
                           return std::pair{entry.first == main, entry.second.moved_at};
                         })->first;
    bars_.erase(oldest);
    for (auto& [id, bar] : bars_) bar.runs_inside.erase(oldest);
  }
  bars_[next_bar_] = {.name = count.name,
                      .total = count.total,
                      .nested = pass.nested,
                      .role = pass.role,
                      .requested = count.requested,
                      .unlabelled = count.unlabelled,
                      .counts_steps = pass.counts_steps,
                      .falls = series.falls > 1 && series.falls * kMinRisesPerFall > series.rises,
                      .pattern = count.pattern,
                      .line = series.line};
  return next_bar_++;
}

void BarTracker::end(const Series& series, std::optional<Pass>& pass) {
  if (pass && pass->count() > pass->first) {
    assign(series, *pass);
    // A fast bar is redrawn every so many steps, and one that is then erased never shows its last few.
    const double rise = pass->last_rise();
    const double left = series.latest.total - pass->count();
    const bool erased = series.latest.drawn && (rise > 1 || pass->lags) && left > 0 && left <= 1.5 * rise;
    const double unshown = erased || pass->completed ? left : 0;
    if (const auto bar = bars_.find(pass->bar.value_or(next_bar_)); bar != bars_.end()) {
      bar->second.work += pass->count() + unshown - pass->start();
    }
  }
  pass.reset();
}

void BarTracker::end_all(Series& series) {
  // The earlier pass never went on, so the later was its loop starting again.
  if (series.pass && series.waiting && series.pass->nested && !series.nests) {
    if (const auto bar = series.pass->bar; bar && bars_.contains(*bar)) bars_.erase(*bar);
    series.pass->bar = series.waiting->bar;
  }
  end(series, series.waiting);
  end(series, series.pass);
}

void BarTracker::close() {
  for (auto& [key, series] : series_) end_all(series);
}

double BarTracker::work(BarId id) const {
  double work = bars_.contains(id) ? bars_.at(id).work : 0;
  for (const auto& [key, series] : series_) {
    for (const auto* pass : {&series.pass, &series.waiting}) {
      if (*pass && (*pass)->bar == id) work += (*pass)->count() - (*pass)->start();
    }
  }
  return work;
}

std::optional<std::string> BarTracker::awaited_line(const BarRecord& bar) const {
  for (const auto& [key, series] : series_) {
    const Count& count = series.latest;
    const bool unmoved = count.drawn && count.role == Role::training && series.rises == 0;
    if (unmoved && bar.role < Role::training && bar.total > 0 && count.total > bar.total) return series.line;
  }
  return std::nullopt;
}

std::vector<std::string> BarTracker::unmoved_lines() const {
  std::vector<std::string> lines;
  for (const auto& [key, series] : series_) {
    if (series.rises == 0) lines.push_back(series.line);
  }
  return lines;
}

}  // namespace gpuwatt::measure
