#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/control/controller.hpp"
#include "daemon/tuning/speed_meter.hpp"
#include "protocol/jobs.hpp"

namespace gpuwatt {

/// A running job, as /metrics and the accounts need it.
struct LiveJob {
  std::int64_t id = 0;
  JobKind kind = JobKind::run;
  std::string name;
  std::string user;
  std::string unit;
  std::vector<std::string> gpus;
  WallTime started;
  std::optional<double> energy_joules;
  std::optional<double> throughput;
  std::optional<double> throughput_per_watt;
  bool stalled = false;
  int reporter_pid = 0;  ///< 0 where it is not known, as over TCP.
  int followed_pid = 0;  ///< The process that the reporter says it stands for.

  bool operator==(const LiveJob&) const = default;
};

/// Who records a job.
struct Reporter {
  std::string actor;
  std::string owner;  ///< As in Job.
  bool admin = false;
  bool has_quota = false;  ///< A local user without further rights.
  int pid = 0;
};

/// The running jobs, both reported and observed. They are kept in memory and saved now and then, since their figures
/// change every second. Every method may be called from any thread.
class JobRegistry {
 public:
  JobRegistry(History& history, Controller& controller) : history_(history), controller_(controller) {}

  // These wait for the disk.

  Result<Job> start(Job job, const Reporter& reporter);
  /// `changes` holds any of a JobUpdate's keys, checked. Another's job gives Fault::read_only.
  Result<Job> update(std::int64_t id, const Json& changes, const Reporter& reporter);
  /// Takes up a job that was being reported when the daemon stopped. It is lost unless it reports again soon.
  void restore(const Job& job);
  /// Saves the observed jobs, which gives new ones their ids, and those that were lost.
  void save();

  // These do not.

  /// A reported run that has lasted this long is worth a message when it finishes.
  void set_long_job(Duration span) { long_job_ = span; }
  /// Takes the latest figures of an observed job. Gives its id, or 0 until it has been saved.
  std::int64_t observe(const std::string& launch, const Job& job);
  std::int64_t observed_id(const std::string& launch) const;
  /// Announces the jobs whose reporters have gone, and says whether there were any.
  bool find_lost(Instant now);

  /// A stored job, with what is known of it since.
  Job current(const StoredReport& stored) const;
  /// Every job that runs now, newest first.
  std::vector<Job> running() const;
  /// The running jobs that are reported.
  std::vector<LiveJob> runs() const;
  /// Those, and the observed ones.
  std::vector<LiveJob> live() const;
  /// Empty unless exactly one running job counts its work on this card.
  std::optional<tuning::StepCount> steps_on(std::string_view gpu) const;
  /// The reported jobs that have not ended, without their reports.
  std::vector<Job> unfinished() const;
  /// Changes whenever one joins or leaves them.
  std::uint64_t generation() const { return generation_; }

 private:
  /// Its times are uptimes.
  struct Running {  // NOLINT(bugprone-exception-escape): it misreads Json's constructor.
    Job job;
    Duration started_at{};
    Duration heard_at{};
    Duration saved_at{};
    Duration work_at{};
    int reporter_pid = 0;
    bool one_reporter = false;  ///< The same process has reported twice, so its end is the end of the reports.
    std::optional<Duration> lost_at;

    bool alive(Duration now) const;
    /// Until when it is known to have run.
    WallTime last_known() const;
  };

  Result<Running> running_or_stored(std::int64_t id, Instant now);
  Status store(const Job& job);
  Status check_room(const Reporter& reporter) const;
  Status take_from_quota(const Reporter& reporter, std::size_t jobs);
  void remember(Running& running);
  void announce_end(const Job& job, bool interrupted, const std::string& actor);
  bool save_observed(Job& job);

  History& history_;
  Controller& controller_;
  std::atomic<Duration> long_job_ = Duration::max();
  std::atomic<std::uint64_t> generation_ = 0;

  std::mutex disk_mutex_;                                      ///< Taken before `mutex_`.
  std::map<std::string, std::deque<Duration>> quota_used_at_;  ///< By owner.

  mutable std::mutex mutex_;
  std::map<std::int64_t, Running> running_;
  std::multimap<std::string, Job> observed_;  ///< By launch. One that has ended stays until it is saved.
};

}  // namespace gpuwatt
