#include "daemon/accounting/job_registry.hpp"

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "common/units.hpp"
#include "daemon/accounting/job_events.hpp"
#include "protocol/codec.hpp"
#include "protocol/wording/jobs.hpp"

namespace gpuwatt {
namespace {

constexpr Duration kJobLostAfter = 1min;
/// For a last report that is on its way, and for the first after the machine has been suspended.
constexpr Duration kLostGrace = 3s;
constexpr Duration kJobSavePeriod = 1min;
constexpr Duration kMinClockShift = 2s;
constexpr int kInterruptedStatus = 128 + SIGINT;
constexpr std::size_t kMaxSharedWith = 32;
constexpr std::size_t kMaxRunningJobs = 256;
// Those with a quota cannot take the last places, even together.
constexpr std::size_t kMaxRunningJobsWithQuota = 192;
constexpr int kRunningJobsQuota = 32;
constexpr std::size_t kDailyJobsQuota = 500;
constexpr std::size_t kReportBytesPerJob = 4 * kKibibyte;

std::string stored_json(const Job& job) {
  Json json = encode(job);
  json.erase("cost");                     // It is worked out for each reader.
  if (job.id == 0) json["id"] = nullptr;  // The row gives the id.
  return dump_json(json);
}

Job stored_job(const StoredReport& stored) {
  Job job = decode<Job>(Json::parse(stored.json));
  job.id = stored.id;
  return job;
}

/// How many further jobs its report counts as, in a quota.
std::size_t report_weight(const Job& job) {
  return dump_json(job.report).size() / kReportBytesPerJob;
}

Error job_refusal(Fault fault, Reason reason, std::int64_t id) {
  return {fault, std::move(reason).about(std::to_string(id))};
}

void note_sharing(Job& job, const Job& other) {
  if (job.shared_with.size() < kMaxSharedWith && std::ranges::count(job.shared_with, other.id) == 0 &&
      std::ranges::find_first_of(job.gpus, other.gpus) != job.gpus.end())
    job.shared_with.push_back(other.id);
}

auto find_unended(auto& observed, const std::string& launch) {
  const auto [first, last] = observed.equal_range(launch);
  const auto found = std::find_if(first, last, [](const auto& entry) { return !entry.second.ended; });
  return found == last ? observed.end() : found;
}

LiveJob live_job(const Job& job, int reporter_pid) {
  return {.id = job.id,
          .kind = job.kind,
          .name = job.name,
          .user = job.user,
          .unit = job.unit,
          .gpus = job.gpus,
          .started = job.started,
          .energy_joules = job.energy_joules,
          .throughput = job.throughput,
          .throughput_per_watt = job.throughput_per_watt,
          .stalled = job.stalled,
          .reporter_pid = reporter_pid,
          .followed_pid = job.pid.value_or(0)};
}

Status check_may_update(const Job& job, std::int64_t id, const Reporter& reporter) {
  if (job.kind == JobKind::observed) return job_refusal(Fault::conflict, why::job_is_observed(id), id);
  if (!reporter.admin && job.owner != reporter.owner) return job_refusal(Fault::read_only, why::job_of_another(id), id);
  if (job.ended) return job_refusal(Fault::conflict, why::job_is_over(id), id);
  return {};
}

}  // namespace

bool JobRegistry::Running::alive(Duration now) const {
  return job.state == JobState::running && now - heard_at <= kJobLostAfter;
}

WallTime JobRegistry::Running::last_known() const {
  // After a restart, only its figures say that.
  if (reporter_pid == 0 && job.energy_joules && job.mean_watts > 0)
    return job.started +
           from_seconds(std::min(*job.energy_joules / *job.mean_watts, to_seconds(Instant::now().uptime - started_at)));
  return job.started + std::max(heard_at - started_at, Duration());
}

Status JobRegistry::store(const Job& job) {
  return history_.put_report(ReportKind::job, job.id, job.started, stored_json(job));
}

Status JobRegistry::check_room(const Reporter& reporter) const {
  const Duration now = Instant::now().uptime;
  const std::lock_guard lock(mutex_);
  std::size_t all = 0;
  int own = 0;
  for (const auto& [id, running] : running_) {
    if (!running.alive(now)) continue;
    ++all;
    if (running.job.owner == reporter.owner) ++own;
  }
  if (reporter.has_quota && own >= kRunningJobsQuota)
    return Error{Fault::conflict, why::running_jobs_quota(kRunningJobsQuota)};
  if (all < (reporter.has_quota ? kMaxRunningJobsWithQuota : kMaxRunningJobs)) return {};
  return Error{Fault::conflict, why::too_many_jobs(all)};
}

Status JobRegistry::take_from_quota(const Reporter& reporter, std::size_t jobs) {
  if (!reporter.has_quota) return {};
  const Duration now = Instant::now().uptime;
  auto& times = quota_used_at_[reporter.owner];
  while (!times.empty() && now - times.front() >= 24h) times.pop_front();
  if (times.size() + jobs > kDailyJobsQuota)
    return Error{Fault::conflict, why::daily_jobs_quota(kDailyJobsQuota, kReportBytesPerJob / kKibibyte)};
  times.insert(times.end(), jobs, now);
  return {};
}

Result<Job> JobRegistry::start(Job job, const Reporter& reporter) {
  constexpr std::string_view kUserPrefix = "user:";
  const std::lock_guard disk(disk_mutex_);
  if (const auto room = check_room(reporter); !room) return room.error();
  if (const auto quota = take_from_quota(reporter, 1 + report_weight(job)); !quota) return quota.error();
  job.actor = reporter.actor;
  job.owner = reporter.owner;
  if (reporter.actor.starts_with(kUserPrefix)) job.user = reporter.actor.substr(kUserPrefix.size());
  const Instant now = Instant::now();
  job.started = now.wall;
  const auto id = history_.add_report(ReportKind::job, now.wall, stored_json(job));
  if (!id) return id.error();
  job.id = *id;
  Running running{std::move(job), now.uptime, now.uptime, now.uptime, now.uptime, reporter.pid};
  remember(running);
  controller_.announce(job_event(EventType::job_started, running.job, now.wall, reporter.actor));
  return running.job;
}

Result<JobRegistry::Running> JobRegistry::running_or_stored(std::int64_t id, Instant now) {
  {
    const std::lock_guard lock(mutex_);
    if (const auto known = running_.find(id); known != running_.end()) return known->second;
  }
  const auto stored = history_.report_to_update(ReportKind::job, id);
  if (!stored) return stored.error();
  Running running{stored_job(*stored)};
  running.started_at = now.uptime - std::max(now.wall - running.job.started, Duration());
  running.heard_at = running.saved_at = now.uptime - 2 * kJobLostAfter;
  return running;
}

Result<Job> JobRegistry::update(std::int64_t id, const Json& changes, const Reporter& reporter) {
  const std::lock_guard disk(disk_mutex_);
  const Instant now = Instant::now();
  auto running = running_or_stored(id, now);
  if (!running) return running.error();
  const bool was_lost = !running->alive(now.uptime);
  Job& job = running->job;
  if (const auto allowed = check_may_update(job, id, reporter); !allowed) return allowed.error();
  job.state = JobState::running;
  const Job before = std::exchange(job, decode(changes, job));
  if (was_lost && job.state == JobState::running) {
    if (const auto room = check_room(reporter); !room) return room.error();
  }
  if (reporter.has_quota && report_weight(job) > report_weight(before)) {
    const auto quota = take_from_quota(reporter, report_weight(job) - report_weight(before));
    if (!quota) return quota.error();
  }

  // Its length is a span, so its start moves with a clock that is set.
  const WallTime started = now.wall - (now.uptime - running->started_at);
  if (std::chrono::abs(started - job.started) >= kMinClockShift) job.started = started;
  const auto given = decode<JobUpdate>(changes);
  if (job.state != JobState::running)
    job.ended = std::max(now.wall - from_seconds(given.ended_seconds_ago.value_or(0)), job.started);
  if (job.ended || now.uptime - running->saved_at >= kJobSavePeriod) {
    // A running job's metrics outlive the history; only its end must be on the disk.
    const auto saved = store(job);
    if (!saved && job.ended) return saved.error();
    running->saved_at = now.uptime;
  }
  if (job.work != before.work) running->work_at = now.uptime;
  running->heard_at = now.uptime;
  running->one_reporter = std::exchange(running->reporter_pid, reporter.pid) == reporter.pid && reporter.pid > 0;
  running->lost_at.reset();
  remember(*running);
  // Each event counts, or a job could crowd out all others.
  if (!before.stalled && job.stalled && take_from_quota(reporter, 1))
    controller_.announce(job_event(EventType::stalled, job, now.wall, reporter.actor));
  if (job.ended) announce_end(job, given.interrupted || job.exit_status == kInterruptedStatus, reporter.actor);
  return job;
}

/// Whoever pressed Ctrl-C knows of the end already, and so does whoever waited for a short job.
void JobRegistry::announce_end(const Job& job, bool interrupted, const std::string& actor) {
  const WallTime now = Instant::now().wall;
  const bool failed = job.state == JobState::failed;
  const bool long_run = job.kind == JobKind::run && *job.ended - job.started >= long_job_.load();
  Event ended = job_event(EventType::job_ended, job, now, actor);
  ended.quiet = interrupted || failed || (job.state == JobState::finished && !long_run);
  controller_.announce(std::move(ended));
  if (failed && !interrupted) controller_.announce(job_event(EventType::job_failed, job, now, actor));
}

void JobRegistry::remember(Running& running) {
  Job& job = running.job;
  const std::lock_guard lock(mutex_);
  const bool was_known = running_.erase(job.id) > 0;
  if (was_known == job.ended.has_value()) ++generation_;
  if (job.ended) return;
  for (auto& [id, other] : running_) {
    if (!other.alive(running.heard_at)) continue;
    note_sharing(job, other.job);
    note_sharing(other.job, job);
  }
  running_[job.id] = running;
}

void JobRegistry::restore(const Job& job) {
  const std::lock_guard disk(disk_mutex_);
  const Instant now = Instant::now();
  auto running = running_or_stored(job.id, now);
  // The history was replaced meanwhile.
  if (!running && running.error().fault == Fault::not_found && store(job)) running = running_or_stored(job.id, now);
  if (!running || running->job.state != JobState::running || running->alive(now.uptime)) return;
  running->lost_at = now.uptime + kJobLostAfter;
  const std::lock_guard lock(mutex_);
  running_[job.id] = *running;
  ++generation_;
}

bool JobRegistry::find_lost(Instant now) {
  std::vector<Event> events;
  std::unique_lock lock(mutex_);
  for (auto& [id, running] : running_) {
    if (running.job.state == JobState::lost) continue;
    const bool gone = running.one_reporter && ::kill(running.reporter_pid, 0) != 0 && errno == ESRCH;
    if (!gone && running.alive(now.uptime)) continue;
    if (!running.lost_at) running.lost_at = now.uptime + kLostGrace;
    if (now.uptime < *running.lost_at) continue;
    running.job.state = JobState::lost;
    events.push_back(job_event(EventType::job_lost, running.job, running.last_known()));
    events.back().time = now.wall;
  }
  lock.unlock();
  for (Event& event : events) controller_.announce(std::move(event));
  return !events.empty();
}

std::int64_t JobRegistry::observe(const std::string& launch, const Job& job) {
  const std::lock_guard lock(mutex_);
  auto known = find_unended(observed_, launch);
  if (known == observed_.end()) known = observed_.emplace(launch, job);
  const std::int64_t id = known->second.id;
  known->second = job;
  return known->second.id = id;
}

std::int64_t JobRegistry::observed_id(const std::string& launch) const {
  const std::lock_guard lock(mutex_);
  const auto known = find_unended(observed_, launch);
  return known == observed_.end() ? 0 : known->second.id;
}

void JobRegistry::save() {
  const std::lock_guard disk(disk_mutex_);
  std::unique_lock lock(mutex_);
  // Only this function takes an entry out of the map, so its place holds while the lock is let go.
  for (auto next = observed_.begin(); next != observed_.end();) {
    Job job = next->second;
    lock.unlock();
    const bool saved = save_observed(job);
    lock.lock();
    next->second.id = job.id;
    next = saved && job.ended ? observed_.erase(next) : std::next(next);
  }
  std::vector<Job> lost;
  for (const auto& [id, running] : running_) {
    if (running.job.state == JobState::lost) lost.push_back(running.job);
  }
  lock.unlock();
  // Without this it shows as lost all the same, but with older figures.
  for (const Job& job : lost) (void)store(job);
  lock.lock();
  for (const Job& job : lost) running_.erase(job.id);
}

bool JobRegistry::save_observed(Job& job) {
  if (job.id != 0) return static_cast<bool>(store(job));
  const auto id = history_.add_report(ReportKind::job, job.started, stored_json(job));
  if (!id) return false;
  job.id = *id;
  if (!job.ended) controller_.announce(job_event(EventType::job_started, job, Instant::now().wall));
  return true;
}

Job JobRegistry::current(const StoredReport& stored) const {
  Job job = stored_job(stored);
  if (job.state != JobState::running && job.state != JobState::lost) return job;
  job.state = JobState::lost;
  const std::lock_guard lock(mutex_);
  if (const auto known = running_.find(job.id); known != running_.end()) {
    job = known->second.job;
    if (!known->second.alive(Instant::now().uptime)) job.state = JobState::lost;
  }
  for (const auto& [launch, observed] : observed_) {
    // A new row can be read a moment before its id has got here.
    if (observed.id == 0 ? observed.started == job.started && observed.pid == job.pid : observed.id == job.id)
      job = observed;
  }
  job.id = stored.id;
  return job;
}

std::vector<Job> JobRegistry::running() const {
  const std::lock_guard lock(mutex_);
  std::vector<Job> jobs;
  for (const auto& [id, running] : running_) {
    if (running.alive(Instant::now().uptime)) jobs.push_back(running.job);
  }
  for (const auto& [launch, job] : observed_) {
    if (job.id != 0 && !job.ended) jobs.push_back(job);
  }
  std::ranges::sort(jobs, std::greater(), &Job::id);
  return jobs;
}

std::vector<LiveJob> JobRegistry::runs() const {
  const std::lock_guard lock(mutex_);
  std::vector<LiveJob> jobs;
  for (const auto& [id, running] : running_) {
    if (running.alive(Instant::now().uptime)) jobs.push_back(live_job(running.job, running.reporter_pid));
  }
  return jobs;
}

std::vector<LiveJob> JobRegistry::live() const {
  auto jobs = runs();
  const std::lock_guard lock(mutex_);
  for (const auto& [launch, job] : observed_) {
    if (job.id != 0 && !job.ended) jobs.push_back(live_job(job, 0));
  }
  return jobs;
}

std::optional<tuning::StepCount> JobRegistry::steps_on(std::string_view gpu) const {
  const std::lock_guard lock(mutex_);
  std::optional<tuning::StepCount> counted;
  for (const auto& [id, running] : running_) {
    const Job& job = running.job;
    if (!job.work || std::ranges::count(job.gpus, gpu) == 0 || !running.alive(Instant::now().uptime)) continue;
    if (counted) return std::nullopt;
    counted = {*job.work, job.work_seconds.value_or(to_seconds(running.work_at)), running.reporter_pid};
  }
  return counted;
}

std::vector<Job> JobRegistry::unfinished() const {
  const std::lock_guard lock(mutex_);
  std::vector<Job> jobs;
  for (const auto& [id, running] : running_) {
    if (running.job.state == JobState::running) jobs.emplace_back(running.job).report = Json::object();
  }
  return jobs;
}

}  // namespace gpuwatt
