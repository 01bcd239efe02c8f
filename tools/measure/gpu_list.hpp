#pragma once

// Naming several GPUs at once.

#include <vector>

#include "client/gpus.hpp"

namespace gpuwatt::measure {

std::vector<std::string> gpu_ids(std::span<const GpuStatus> gpus);

/// Their names, or their labels, with "and" between them.
std::string gpu_names(std::span<const GpuStatus> gpus);
std::string gpu_labels(std::span<const GpuStatus> gpus);

}  // namespace gpuwatt::measure
