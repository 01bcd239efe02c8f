#pragma once

// Jobs, as the measuring commands report them and as the daemon observes them.

#include <array>
#include <nlohmann/json.hpp>
#include <vector>

#include "common/clock.hpp"
#include "common/json_fields.hpp"
#include "protocol/fields.hpp"

namespace gpuwatt {

/// An `observed` job is a long run that nobody reports.
GPUWATT_ENUM(JobKind, run, load, sweep, observed);

/// One that has `ended` is over, and its exit status is not known. One that is `lost` has stopped reporting.
GPUWATT_ENUM(JobState, running, finished, failed, lost, ended);

inline constexpr double kMaxJobFigure = 1e30;

struct JobFigures {  // NOLINT(bugprone-exception-escape): it misreads Json's constructor.
  std::optional<double> work;
  std::optional<double> throughput;
  std::optional<double> power_watts;
  std::optional<double> throughput_per_watt;
  std::optional<double> energy_joules;
  std::optional<double> mean_watts;
  std::optional<double> peak_watts;
  std::optional<int> cap_watts;
  std::optional<int> exit_status;
  bool stalled = false;
  Json report = Json::object();        ///< The tool's own, kept as it was given.
  std::optional<double> work_seconds;  ///< How long the job had run when it reached `work`.

  GPUWATT_FIELDS(work, throughput, power_watts, throughput_per_watt, energy_joules, mean_watts, peak_watts, cap_watts,
                 exit_status, stalled, report, work_seconds)
  GPUWATT_RULES({"work", 0, kMaxJobFigure}, {"throughput", 0, kMaxJobFigure}, {"power_watts", 0, kMaxJobFigure},
                {"throughput_per_watt", 0, kMaxJobFigure}, {"energy_joules", 0, kMaxJobFigure},
                {"mean_watts", 0, kMaxJobFigure}, {"peak_watts", 0, kMaxJobFigure}, {"work_seconds", 0, kMaxJobFigure},
                {"cap_watts", 0, 50'000}, {"exit_status", 0, 50'000})
};

struct JobRequest : JobFigures {  // NOLINT(bugprone-exception-escape)
  JobKind kind = JobKind::run;
  std::string name;
  OptionalText unit;
  std::vector<std::string> gpus;
  std::optional<int> pid;  ///< The process that works, where that is not the reporter or one that it started.

  GPUWATT_FIELDS_AFTER(JobFigures, kind, name, unit, gpus, pid)
};

struct JobUpdate : JobFigures {  // NOLINT(bugprone-exception-escape)
  JobState state = JobState::running;
  bool interrupted = false;  ///< A person ended it, or its reports, so nobody needs to be told.
  Omittable<double> ended_seconds_ago;

  GPUWATT_FIELDS_AFTER(JobFigures, state, interrupted, ended_seconds_ago)
};

struct Job : JobRequest {  // NOLINT(bugprone-exception-escape)
  std::int64_t id = 0;
  bool simulated = false;
  JobState state = JobState::running;
  WallTime started;
  std::optional<WallTime> ended;
  std::optional<double> cost;
  OptionalText actor;  ///< Who recorded it, as in an event.
  OptionalText owner;  ///< Who may update it, besides an admin: "uid:1000" or "token:NAME".
  OptionalText user;
  std::vector<std::int64_t> shared_with;  ///< The first other jobs that were reported on its cards while it ran.
  // Only an observed job has these.
  OptionalText folder;
  std::optional<WallTime> idle_since;
  bool estimated = false;         ///< Its energy is a share of a card that others used too.
  double unmeasured_seconds = 0;  ///< Time that its energy leaves out, as while the daemon was stopped.

  static void fields(auto& self, auto& field) {
    GPUWATT_VISIT_FIELDS(id, kind, name, unit, gpus, simulated, state, started, ended, cost, actor, owner)
    GPUWATT_VISIT_FIELDS(user, pid, shared_with, folder, idle_since, estimated, unmeasured_seconds)
    JobFigures::fields(self, field);
  }
};

struct JobList {
  std::vector<Job> jobs;
  bool more = false;  ///< Whether the limit left out earlier ones.

  GPUWATT_FIELDS(jobs, more)
};

}  // namespace gpuwatt
