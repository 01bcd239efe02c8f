#pragma once

#include "tools/measure/job/process.hpp"
#include "tools/measure/job/recorder.hpp"

namespace gpuwatt::measure {

/// Runs a benchmark to its end. Its throughput is that of its progress or, if it shows none, one run in the time it
/// took. `report` is replaced by what there is to say about the run.
Result<Measurement> measure_one_run(Context& context, JobRecorder& recorder, const JobOptions& job,
                                    BenchmarkReport& report);

}  // namespace gpuwatt::measure
