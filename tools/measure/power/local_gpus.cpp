#include "tools/measure/power/local_gpus.hpp"

#include "collectors/nvml/crash.hpp"
#include "collectors/registry.hpp"

namespace gpuwatt::measure {

LocalGpus::LocalGpus(const std::string& sysfs_root) {
  nvml::explain_crashes();
  if (auto made = make_collectors({"auto"}, {.sysfs_root = sysfs_root, .read_only = true})) {
    collectors_ = *std::move(made);
  }
}

GpuStatus LocalGpus::read(const DetectedGpu& detected) {
  OpenDevice& open = devices_[detected.gpu->id];
  if (!open.device || open.binding != detected.binding) open = {detected.binding, detected.open()};
  const auto now = Instant::now();
  const auto reading = open.device->read(now);
  if (reading.state == GpuState::gone) open.device.reset();
  open.energy.add(now.uptime, reading.sample);

  GpuStatus status{*detected.gpu};
  status.state = reading.state;
  status.sample = {reading.sample, now.wall, open.energy.total_joules()};
  if (reading.cap) status.power_cap.watts = reading.cap->watts;
  return status;
}

std::vector<GpuStatus> LocalGpus::read() {
  std::map<std::string, DetectedGpu> by_id;  // If two collectors see a GPU, the first is used.
  for (const auto& collector : collectors_) {
    for (const auto& detected : collector->scan(Instant::now()).gpus) by_id.emplace(detected.gpu->id, detected);
  }
  std::vector<GpuStatus> gpus;
  for (const auto& [id, detected] : by_id) {
    gpus.push_back(read(detected));
    gpus.back().index = gpus.size() - 1;
  }
  return gpus;
}

}  // namespace gpuwatt::measure
