#pragma once

#include "protocol/kernels.hpp"
#include "tools/measure/power/meter.hpp"
#include "tools/measure/workload.hpp"

namespace gpuwatt::measure {

struct GeneratorOptions {
  std::string workload;
  std::optional<Kernels> kernels;  ///< If empty, the vendor's where they work and otherwise ours.
  bool portable = false;
  std::optional<std::string> python;  ///< An environment or an interpreter: a path, or a program on PATH.
  std::string hip_library;
  double timeout_seconds = 120;  ///< A runtime, compiler or GPU that finishes nothing for this long has hung.
};

/// The GPU runtime's own devices, for a box whose GPUs no collector sees.
Result<std::vector<GpuStatus>> runtime_gpus(const GeneratorOptions& options);

/// Starts the generator on `gpu`. On a simulated GPU nothing runs, and throughput is worked out from the readings of
/// `meter`, which must outlive the result.
Result<std::unique_ptr<Workload>> start_generator(const GeneratorOptions& options, const GpuStatus& gpu,
                                                  const PowerMeter& meter);

}  // namespace gpuwatt::measure
