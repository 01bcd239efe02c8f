#include "daemon/work/job_watch.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gpuwatt::work {
namespace {

constexpr Duration kEndedAfter = 3s;
/// A card that resets, or whose runtime is still starting, lists nobody.
constexpr Duration kEndedAfterWithoutCard = 1min;
constexpr Duration kMinUnmeasuredGap = 5s;
constexpr Duration kMinClockJump = 2s;
/// Compositors, browsers and video players stay under this. A model that runs through Vulkan does not.
constexpr double kMinGraphicsJobRatio = 0.5;
// These two are shares of long_job, which at its default makes them 10 s and a minute.
constexpr double kPauseWithinWorkRatio = 1.0 / 60;
constexpr double kResumedRatio = 0.1;
/// Each rest that is told makes the next one need this many times as much work before it.
constexpr double kRestBackOff = 6;

void start_anew(Launch& launch, WallTime now) {
  launch = {.key = std::move(launch.key), .last_seen = now, .pause_seconds = launch.pause_seconds};
  launch.job.started = now;
}

bool has_ended(const Job& job, std::span<const CardHolders> cards, double absent_seconds) {
  const auto shows_its_absence = [&](const std::string& id) {
    const auto card = std::ranges::find(cards, id, [](const CardHolders& each) { return each.gpu->id; });
    // After a restart, its process may be listed before it has been looked up.
    return card != cards.end() && card->answers && std::ranges::none_of(card->holders, [&](const Process& holder) {
             return holder.pid == job.pid && holder.name.empty();
           });
  };
  return absent_seconds >=
         to_seconds(std::ranges::all_of(job.gpus, shows_its_absence) ? kEndedAfter : kEndedAfterWithoutCard);
}

void follow_clock(Launch& launch, Duration jump) {
  launch.job.started += jump;
  launch.last_seen += jump;
  if (launch.job.idle_since) *launch.job.idle_since += jump;
}

}  // namespace

JobWatch::JobWatch(const JobTiming& timing, std::vector<Launch> saved) : timing_(timing) {
  for (Launch& launch : saved) {
    Entry& entry = entries_[launch.key];
    entry = {.launch = std::move(launch), .was_saved = true};
  }
}

void JobWatch::for_each(const std::function<void(const Launch&)>& visit) const {
  for (const auto& [key, entry] : entries_) visit(entry.launch);
}

void JobWatch::take_energy(const Split& split, double joules) {
  if (split.parts.empty()) return;
  const std::string first = launch_of(*split.parts.front().holder);
  const bool shared =
      split.uncertain || split.unknown_ratio > 0 || split.idle_ratio > 0 ||
      std::ranges::any_of(split.parts, [&](const Split::Part& part) { return launch_of(*part.holder) != first; });
  for (const auto& [holder, ratio] : split.parts) {
    const auto entry = entries_.find(launch_of(*holder));
    if (entry == entries_.end()) continue;
    Job& job = entry->second.launch.job;
    job.energy_joules = job.energy_joules.value_or(0) + joules * ratio;
    job.estimated |= shared;
  }
}

std::vector<JobChange> JobWatch::step(std::span<const CardHolders> cards, const IsReported& is_reported, Instant now) {
  const Instant before = std::exchange(stepped_, now).value_or(now);
  const Duration span = now.uptime - before.uptime;
  const Duration jump = now.wall - before.wall - span;
  if (std::chrono::abs(jump) >= kMinClockJump) {
    for (auto& [key, entry] : entries_) follow_clock(entry.launch, jump);
  }
  // While the machine or the daemon is suspended, nobody is seen to work or to rest.
  const bool gap = span > std::max(kMinUnmeasuredGap, timing_.interval * 5 / 2);
  const double seconds = gap ? 0 : to_seconds(span);

  for (const CardHolders& card : cards) {
    for (const Process& holder : card.holders) see(holder, card, is_reported(holder, *card.gpu), now.wall);
  }
  std::vector<JobChange> changes;
  for (auto next = entries_.begin(); next != entries_.end();) {
    Entry& entry = next->second;
    Launch& launch = entry.launch;
    if (entry.activity != Activity::absent) {
      if (std::exchange(entry.was_saved, false) || gap)
        launch.job.unmeasured_seconds += std::max(to_seconds(now.wall - launch.last_seen), 0.0);
      if (const auto type = advance(entry, seconds, now.wall)) changes.push_back({*type, launch});
    } else if (has_ended(launch.job, cards, entry.absent_seconds += seconds)) {
      launch.job.state = JobState::ended;
      launch.job.ended = std::max(launch.last_seen, launch.job.started);
      launch.job.stalled = false;
      if (launch.is_job) changes.push_back({EventType::job_ended, std::move(launch)});
      next = entries_.erase(next);
      continue;
    }
    ++next;
  }
  return changes;
}

void JobWatch::see(const Process& holder, const CardHolders& card, bool reported, WallTime now) {
  // It has not been looked up yet, or is in another PID namespace.
  if (holder.name.empty()) return;
  const auto [found, is_new] = entries_.try_emplace(launch_of(holder));
  Entry& entry = found->second;
  Job& job = entry.launch.job;
  if (is_new) {
    entry.launch.key = found->first;
    start_anew(entry.launch, now);
  }
  Activity activity = Activity::unknown;
  if (reported && !entry.launch.is_job) {
    activity = Activity::reported;
  } else if (holder.working.value_or(card.may_work)) {
    activity = holder.computes || timed_ratio(holder) >= kMinGraphicsJobRatio ? Activity::works : Activity::rests;
  } else if (holder.working) {
    activity = Activity::rests;
  }
  entry.activity = std::max(entry.activity, activity);
  if (activity != Activity::works) return;
  if (std::ranges::count(job.gpus, card.gpu->id) == 0) job.gpus.push_back(card.gpu->id);
  job.simulated |= card.gpu->simulated;
  if (entry.launch.is_job) return;
  job.kind = JobKind::observed;
  job.name = holder.program();
  job.folder = holder.folder;
  job.user = holder.user;
  job.pid = holder.pid;
}

std::optional<EventType> JobWatch::advance(Entry& entry, double seconds, WallTime now) const {
  Launch& launch = entry.launch;
  Job& job = launch.job;
  entry.absent_seconds = 0;
  launch.last_seen = now;
  if (const double measured = to_seconds(now - job.started) - job.unmeasured_seconds; job.energy_joules && measured > 0)
    job.mean_watts = *job.energy_joules / measured;
  const Activity activity = std::exchange(entry.activity, Activity::absent);
  if (activity == Activity::works) return add_work(launch, seconds);
  if (activity == Activity::rests) return add_rest(launch, seconds, now);
  if (activity == Activity::reported) start_anew(launch, now);
  return std::nullopt;
}

std::optional<EventType> JobWatch::add_work(Launch& launch, double seconds) const {
  const double long_seconds = to_seconds(timing_.long_job);
  const double pause = std::exchange(launch.pause_seconds, 0);
  if (launch.worked_seconds > 0)
    (pause <= kPauseWithinWorkRatio * long_seconds ? launch.worked_seconds : launch.rested_seconds) += pause;
  launch.worked_seconds += seconds;
  if (!launch.is_job) {
    launch.is_job = launch.worked_seconds >= long_seconds;
    return launch.is_job ? std::optional(EventType::job_started) : std::nullopt;
  }
  if (!launch.job.idle_since || launch.worked_seconds < kResumedRatio * long_seconds) return std::nullopt;
  launch.job.idle_since.reset();
  launch.job.stalled = false;
  return std::exchange(launch.rest_told, false) ? std::optional(EventType::job_resumed) : std::nullopt;
}

std::optional<EventType> JobWatch::add_rest(Launch& launch, double seconds, WallTime now) const {
  const double long_seconds = to_seconds(timing_.long_job);
  launch.pause_seconds += seconds;
  const bool idle = launch.pause_seconds >= to_seconds(timing_.idle_after);
  if (!launch.is_job || launch.job.idle_since) {
    // A server's bursts add up to nothing while it rests more than it works.
    const bool mostly_rests = launch.pause_seconds > kPauseWithinWorkRatio * long_seconds &&
                              launch.rested_seconds + launch.pause_seconds > launch.worked_seconds;
    if (idle || mostly_rests) launch.worked_seconds = launch.rested_seconds = 0;
    if (idle && !launch.is_job) start_anew(launch, now);
    return std::nullopt;
  }
  if (!idle) return std::nullopt;
  launch.job.idle_since = now - from_seconds(launch.pause_seconds);
  launch.job.stalled = true;
  launch.rest_told =
      launch.rests_told == 0 || launch.worked_seconds >= long_seconds * std::pow(kRestBackOff, launch.rests_told);
  launch.worked_seconds = launch.rested_seconds = 0;
  if (!launch.rest_told) return std::nullopt;
  ++launch.rests_told;
  return EventType::job_idle;
}

}  // namespace gpuwatt::work
