#pragma once

// The jobs of one host, and their sum over several.

#include <span>

#include "client/energy_sums.hpp"
#include "client/fleet.hpp"

namespace gpuwatt {

/// A JobList of the jobs that used one of the `wanted` cards; without a name, or with "all", of every job.
Result<Json> read_jobs(const Client& client, const HostReport& report, ListQuery query,
                       std::span<const std::string> wanted);

/// Unknown if its end is, or if a step of the clock has put that before its start.
std::optional<Duration> job_length(const Job& job, WallTime now);
std::optional<double> job_kwh(const Job& job);

struct JobTotals : EnergySum {
  std::size_t jobs = 0;
  std::size_t unmeasured_jobs = 0;
  bool more = false;

  GPUWATT_FIELDS_AFTER(EnergySum, jobs, unmeasured_jobs, more)
};

/// Of reports that hold a JobList.
JobTotals add_up_jobs(const std::vector<HostReport>& reports);

}  // namespace gpuwatt
