#pragma once

// gpuwatt run --tune: holds a job at the lowest cap within an allowed slowdown.

#include "tools/measure/benchmark.hpp"

namespace gpuwatt::measure {

struct TuneOptions {
  double max_slowdown = 0;
  double settle_seconds = 0;
  double measure_seconds = 0;
};

/// The slowdown, the energy and the time are estimates, against the same work at `baseline_watts`.
struct TuningReport {
  double max_slowdown = 0;
  int baseline_watts = 0;
  std::optional<int> cap_watts;  ///< That of the latest search to end.
  std::optional<double> slowdown;
  std::optional<double> energy_saved_joules;
  std::optional<double> time_lost_seconds;
  bool estimated = true;
  int searches = 0;      ///< Those that ended.
  int measurements = 0;  ///< Those made for searches.

  GPUWATT_FIELDS(max_slowdown, baseline_watts, cap_watts, slowdown, energy_saved_joules, time_lost_seconds, estimated,
                 searches, measurements)
};

/// Leases the cards at their own cap, whatever a policy makes of it now, which is the highest that tuning will use.
/// Call it before the job starts.
Status prepare_tuning(Context& context, const std::vector<GpuStatus>& gpus);

/// Returns when the job ends, a signal comes or a lease is lost. Meanwhile the job's record has the figures so far.
TuningReport tune_job(Context& context, JobRecorder& recorder, const Workload& job, const TuneOptions& options);

}  // namespace gpuwatt::measure
