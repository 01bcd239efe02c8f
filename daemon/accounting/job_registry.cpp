#include "daemon/accounting/job_registry.hpp"

#include <fmt/format.h>

#include <csignal>

#include "protocol/codec.hpp"

namespace gpuwatt {
namespace {

constexpr Duration kJobLostAfter = 1min;
constexpr Duration kJobSavePeriod = 1min;
constexpr int kInterruptedStatus = 128 + SIGINT;
constexpr std::size_t kMaxRunningJobs = 256;
// Those with a quota cannot take the last places, even together.
constexpr std::size_t kMaxRunningJobsWithQuota = 192;
constexpr int kRunningJobsQuota = 32;
constexpr std::size_t kDailyJobsQuota = 500;

std::string stored_json(const Job& job) {
  Json json = encode(job);
  json.erase("cost");                     // It is worked out for each reader.
  if (job.id == 0) json["id"] = nullptr;  // The row gives the id.
  return dump_json(json);
}

}  // namespace

bool JobRegistry::Running::silent() const {
  return Instant::now().uptime - heard_at > kJobLostAfter;
}

Status JobRegistry::check_room(const Reporter& reporter) const {
  std::size_t all = 0;
  int own = 0;
  for (const auto& [id, running] : running_) {
    if (running.silent()) continue;
    ++all;
    if (running.job.owner == reporter.owner) ++own;
  }
  if (reporter.has_quota && own >= kRunningJobsQuota) {
    return Error{Fault::conflict, fmt::format("a user's quota is {} running jobs: end one first", kRunningJobsQuota)};
  }
  if (all < (reporter.has_quota ? kMaxRunningJobsWithQuota : kMaxRunningJobs)) return {};
  return Error{Fault::conflict, fmt::format("{} jobs are running already", all)};
}

bool JobRegistry::take_from_quota(const Reporter& reporter) {
  if (!reporter.has_quota) return true;
  const Duration now = Instant::now().uptime;
  auto& times = quota_used_at_[reporter.owner];
  while (!times.empty() && now - times.front() >= 24h) times.pop_front();
  if (times.size() >= kDailyJobsQuota) return false;
  times.push_back(now);
  return true;
}

Result<Job> JobRegistry::start(Job job, const Reporter& reporter) {
  if (const auto room = check_room(reporter); !room) return room.error();
  if (!take_from_quota(reporter)) {
    return Error{
        Fault::conflict,
        fmt::format("a user's quota is {} jobs in 24 hours: ask for a token with the role report", kDailyJobsQuota)};
  }
  job.actor = reporter.actor;
  job.owner = reporter.owner;
  const Instant now = Instant::now();
  job.started = now.wall;
  const auto id = history_.add_report(ReportKind::job, now.wall, stored_json(job));
  if (!id) return id.error();
  job.id = *id;
  remember(job, now.uptime, reporter.pid);
  announce(job, EventType::job_started, reporter.actor, "started");
  return job;
}

Result<Job> JobRegistry::update(std::int64_t id, const Json& changes, const Reporter& reporter) {
  const auto known = running_.find(id);  // Only this thread changes the map.
  const auto stored = known != running_.end() ? Report{id} : history_.report_to_update(ReportKind::job, id);
  if (!stored) return stored.error();
  Job before = current(*stored);
  if (!reporter.admin && before.owner != reporter.owner) {
    return Error{Fault::read_only, fmt::format("job {} is someone else's: only an admin may change it", id)};
  }
  if (before.ended) return Error{Fault::conflict, fmt::format("job {} has ended", id)};
  const bool was_lost = std::exchange(before.state, JobState::running) == JobState::lost;
  Job job = decode(changes, before);
  if (was_lost && job.state == JobState::running) {
    if (const auto room = check_room(reporter); !room) return room.error();
  }

  const Instant now = Instant::now();
  if (job.state != JobState::running) job.ended = now.wall;
  Duration saved_at = known != running_.end() ? known->second.saved_at : now.uptime - kJobSavePeriod;
  if (job.ended || now.uptime - saved_at >= kJobSavePeriod) {
    // A running job's metrics outlive the history; only its end must be on the disk.
    const auto saved = history_.update_report(ReportKind::job, id, stored_json(job));
    if (!saved && job.ended) return saved.error();
    saved_at = now.uptime;
  }
  remember(job, saved_at, reporter.pid);
  // Each event counts, or a job could crowd out all others.
  if (!before.stalled && job.stalled && take_from_quota(reporter)) {
    announce(job, EventType::stalled, reporter.actor, "holds the GPU, but makes no progress");
  }
  if (job.ended) announce(job, EventType::job_ended, reporter.actor, name_of(job.state));
  // Whoever pressed Ctrl-C knows of it already.
  if (job.state == JobState::failed && job.exit_status != kInterruptedStatus) {
    const auto status = job.exit_status ? fmt::format(" with exit status {}", *job.exit_status) : "";
    announce(job, EventType::job_failed, reporter.actor, fmt::format("({}) failed{}", job.name, status));
  }
  return job;
}

void JobRegistry::remember(const Job& job, Duration saved_at, int reporter_pid) {
  const std::lock_guard lock(mutex_);
  std::erase_if(running_, [&](const auto& entry) { return entry.first == job.id || entry.second.silent(); });
  if (job.state == JobState::running) running_[job.id] = {job, Instant::now().uptime, saved_at, reporter_pid};
}

Job JobRegistry::current(const Report& stored) const {
  const std::lock_guard lock(mutex_);
  const auto known = running_.find(stored.id);
  Job job = known != running_.end() ? known->second.job : decode<Job>(Json::parse(stored.json));
  job.id = stored.id;
  if (job.state == JobState::running && (known == running_.end() || known->second.silent())) job.state = JobState::lost;
  return job;
}

std::vector<LiveJob> JobRegistry::live() const {
  const std::lock_guard lock(mutex_);
  std::vector<LiveJob> jobs;
  for (const auto& [id, running] : running_) {
    const Job& job = running.job;
    if (running.silent()) continue;
    jobs.push_back(
        {id, job.name, job.unit, job.gpus, job.throughput, job.throughput_per_watt, job.stalled, running.reporter_pid});
  }
  return jobs;
}

void JobRegistry::announce(const Job& job, EventType type, const std::string& actor, std::string_view what) {
  controller_.announce({.time = Instant::now().wall,
                        .type = type,
                        .gpu = job.gpus.size() == 1 ? job.gpus[0] : "",
                        .actor = actor,
                        .reason = fmt::format("job {} {}", job.id, what)});
}

}  // namespace gpuwatt
