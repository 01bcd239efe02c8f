#pragma once

// gpuwatt sweep: what each cap costs a workload.

#include "tools/measure/benchmark.hpp"
#include "tools/measure/job/process.hpp"

namespace gpuwatt::measure {

struct SweepOptions {
  std::vector<int> caps;  ///< Highest first.
  Timing timing;
  double max_slowdown = 0;
  bool apply = false;
};

/// Measures, ends the leases, and applies and saves the result. What goes wrong is among the result's failures. The
/// job's record is left open.
Sweep run_sweep(Context& context, JobRecorder& recorder, const Workload& workload, const SweepOptions& options,
                ProgressDisplay& display);

/// The same for a command that ends by itself, which is run once at each cap.
Sweep run_sweep_each(Context& context, JobRecorder& recorder, const JobOptions& job, const SweepOptions& options,
                     ProgressDisplay& display);

}  // namespace gpuwatt::measure
