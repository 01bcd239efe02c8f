#include "tools/measure/gpu_list.hpp"

#include <algorithm>
#include <functional>

#include "common/text.hpp"

namespace gpuwatt::measure {

Result<std::vector<GpuStatus>> select_gpus(std::span<const GpuStatus> gpus, std::string_view wanted) {
  if (to_lower(wanted) == "all" && !gpus.empty()) return discrete_gpus(gpus);
  std::vector<GpuStatus> chosen;
  for (const auto name : split(wanted, ',')) {
    const auto gpu = select_gpu(gpus, std::string(trim(name)));
    if (!gpu) return gpu.error();
    if (std::ranges::count(chosen, gpu->id, &GpuStatus::id) == 0) chosen.push_back(*gpu);
  }
  return chosen;
}

std::vector<GpuStatus> discrete_gpus(std::span<const GpuStatus> gpus) {
  std::vector<GpuStatus> chosen(gpus.begin(), gpus.end());
  if (!std::ranges::all_of(gpus, &GpuStatus::integrated)) std::erase_if(chosen, std::mem_fn(&GpuStatus::integrated));
  return chosen;
}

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
