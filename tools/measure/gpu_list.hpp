#pragma once

// Choosing and naming several GPUs at once.

#include <vector>

#include "client/gpus.hpp"

namespace gpuwatt::measure {

/// By indexes or ids with commas between them, or "all" for every discrete card.
Result<std::vector<GpuStatus>> select_gpus(std::span<const GpuStatus> gpus, std::string_view wanted);

/// The discrete cards, or all if there is none.
std::vector<GpuStatus> discrete_gpus(std::span<const GpuStatus> gpus);

std::vector<std::string> gpu_ids(std::span<const GpuStatus> gpus);

/// Their names, or their labels, with "and" between them.
std::string gpu_names(std::span<const GpuStatus> gpus);
std::string gpu_labels(std::span<const GpuStatus> gpus);

}  // namespace gpuwatt::measure
