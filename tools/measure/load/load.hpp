#pragma once

// gpuwatt load: a GPU's score under the generator, and whether that is good enough.

#include "tools/measure/benchmark.hpp"
#include "tools/measure/load/workloads.hpp"

namespace gpuwatt::measure {

/// It is also the format of a baseline file. A run that did not finish has no figures.
struct LoadReport : BenchmarkReport {
  std::string workload;
  WallTime time;
  std::optional<double> seconds;
  std::optional<double> throughput;
  std::optional<double> spread;
  std::optional<double> power_watts;
  std::optional<double> throughput_per_watt;
  std::optional<double> peak_watts;
  std::optional<double> cap_watts;
  std::optional<double> temperature_celsius;
  std::optional<double> core_clock_mhz;
  Omittable<double> baseline_change;
  bool passed = false;
  std::optional<std::int64_t> job_id;

  static void fields(auto& self, auto& field) {
    GPUWATT_VISIT_FIELDS(name, workload, time, gpu, gpu_name, simulated, unit, seconds, throughput, spread, power_watts,
                         throughput_per_watt, peak_watts, cap_watts, temperature_celsius, core_clock_mhz, notes,
                         failures)
    GeneratorInfo::fields(self, field);
    GPUWATT_VISIT_FIELDS(baseline_change, passed, job_id)
  }
};

/// What a run must reach.
struct Expectations {
  std::optional<double> min_per_watt;
  std::optional<LoadReport> baseline;
  double tolerance = 0;  ///< How far under the baseline a score may be, as a ratio.
};

struct LoadOptions {
  GeneratorOptions generator;
  double warmup_seconds = 0;
  double measure_seconds = 0;
  Expectations expectations;
};

/// Fails if the generator cannot be started. What goes wrong later is among the report's failures.
Result<LoadReport> run_load(Context& context, const GpuStatus& gpu, const LoadOptions& options,
                            ProgressDisplay& display);

/// Reads a report of `gpuwatt load --json`, and checks that it is of the same workload.
Result<LoadReport> read_baseline(const std::string& path, const std::string& workload);

/// Has the generator run the kernels that made `baseline`. Fails if `options` ask for others.
Status use_kernels_of(const LoadReport& baseline, GeneratorOptions& options);

/// Adds a failure to the report for each expectation that it misses, and for power over the cap.
void validate_load(LoadReport& report, const Expectations& expectations);

}  // namespace gpuwatt::measure
