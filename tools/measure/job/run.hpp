#pragma once

// gpuwatt run: what the user's job costs.

#include "tools/measure/job/process.hpp"
#include "tools/measure/job/recorder.hpp"
#include "tools/measure/tune/tuner.hpp"

namespace gpuwatt::measure {

struct RunOptions {
  JobOptions job;
  std::string name;
  std::optional<std::string> log;  ///< Of a job that is running already. There is no command then.
  double stall_seconds = 0;        ///< As in JobDescription, like the next.
  bool stalls_only_in_training = false;
  std::optional<TuneOptions> tune;  ///< It needs prepare_tuning.
};

struct RunReport : JobFigures {  // NOLINT(bugprone-exception-escape)
  std::string name;
  std::vector<std::string> gpus;
  std::string gpu_name;
  bool simulated = false;
  double seconds = 0;
  std::optional<double> energy_kwh;
  double unmeasured_seconds = 0;
  std::optional<double> cost;
  OptionalText currency;
  OptionalText unit;
  std::optional<double> work_per_joule;
  std::optional<Measured> measured;
  Omittable<TuningReport> tuning;
  std::vector<std::string> notes;
  std::optional<std::int64_t> job_id;
  int status = 0;  ///< As in JobProcess::Exit. It has no key.

  GPUWATT_FIELDS(name, gpus, gpu_name, simulated, seconds, energy_kwh, unmeasured_seconds, cost, currency, unit,
                 work_per_joule, work, throughput, power_watts, throughput_per_watt, energy_joules, mean_watts,
                 peak_watts, cap_watts, exit_status, measured, tuning, notes, job_id)
};

/// Starts the command if there is one, and otherwise follows `log` or the counter.
Result<std::unique_ptr<Workload>> start_job(const JobOptions& job, const std::optional<std::string>& log,
                                            Context& context);

/// Keeps the recorder going. Returns once the job has exited and the sample after that is in. A job whose output was
/// lost has failed, as it would have with nothing between it and the full disk.
JobProcess::Exit watch_job(const JobProcess& job, Context& context, JobRecorder& recorder);

/// Runs the job to its end, or follows its log until its writer goes or a signal comes. It fails only at the start.
Result<RunReport> run_job(Context& context, const std::vector<GpuStatus>& gpus, const RunOptions& options);

}  // namespace gpuwatt::measure
