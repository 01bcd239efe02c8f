#pragma once

// Jobs, as the measuring commands report them.

#include <array>
#include <nlohmann/json.hpp>
#include <vector>

#include "common/clock.hpp"
#include "common/json_fields.hpp"
#include "protocol/fields.hpp"

namespace gpuwatt {

GPUWATT_ENUM(JobKind, run, load, sweep);

GPUWATT_ENUM(JobState, running, finished, failed, lost);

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
  Json report = Json::object();  ///< The tool's own, kept as it was given.

  GPUWATT_FIELDS(work, throughput, power_watts, throughput_per_watt, energy_joules, mean_watts, peak_watts, cap_watts,
                 exit_status, stalled, report)
};

struct JobRequest : JobFigures {  // NOLINT(bugprone-exception-escape)
  JobKind kind = JobKind::run;
  std::string name;
  OptionalText unit;
  std::vector<std::string> gpus;

  GPUWATT_FIELDS_AFTER(JobFigures, kind, name, unit, gpus)
};

struct JobUpdate : JobFigures {  // NOLINT(bugprone-exception-escape)
  JobState state = JobState::running;

  GPUWATT_FIELDS_AFTER(JobFigures, state)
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

  static void fields(auto& self, auto& field) {
    GPUWATT_VISIT_FIELDS(id, kind, name, unit, gpus, simulated, state, started, ended, cost, actor, owner)
    JobFigures::fields(self, field);
  }
};

struct JobList {
  std::vector<Job> jobs;
  bool more = false;  ///< Whether the limit left out earlier ones.

  GPUWATT_FIELDS(jobs, more)
};

}  // namespace gpuwatt
