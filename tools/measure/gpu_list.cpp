#include "tools/measure/gpu_list.hpp"

namespace gpuwatt::measure {

std::vector<std::string> gpu_ids(std::span<const GpuStatus> gpus) {
  std::vector<std::string> ids;
  for (const GpuStatus& gpu : gpus) ids.push_back(gpu.id);
  return ids;
}

std::string gpu_names(std::span<const GpuStatus> gpus) {
  std::string names;
  for (const GpuStatus& gpu : gpus) names += (names.empty() ? "" : " and ") + gpu.name;
  return names;
}

std::string gpu_labels(std::span<const GpuStatus> gpus) {
  std::string labels;
  for (const GpuStatus& gpu : gpus) labels += (labels.empty() ? "" : " and ") + gpu_label(gpu);
  return labels;
}

}  // namespace gpuwatt::measure
