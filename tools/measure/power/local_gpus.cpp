#include "tools/measure/power/local_gpus.hpp"

#include <utility>

#include "collectors/nvml/crash.hpp"
#include "collectors/registry.hpp"
#include "tools/measure/stoppable_thread.hpp"

namespace gpuwatt::measure {

LocalGpus::LocalGpus(const std::string& sysfs_root) {
  nvml::explain_crashes();
  if (auto made = make_collectors({"auto"}, {.sysfs_root = sysfs_root, .read_only = true})) {
    collectors_ = *std::move(made);
  }
}

GpuStatus LocalGpus::read(const DetectedGpu& detected) {
  OpenDevice& open = devices_.try_emplace(detected.gpu->id, OpenDevice{.trace = {*detected.gpu, 1s}}).first->second;
  if (!open.device || open.binding != detected.binding) open.device = detected.open();
  open.binding = detected.binding;
  const auto now = Instant::now();
  const auto reading = open.device->read(now);
  if (reading.state == GpuState::gone) open.device.reset();
  open.trace.add(now.uptime, reading);

  GpuStatus status{*detected.gpu};
  status.state = reading.state;
  status.sample = {reading.sample, now.wall};
  if (reading.cap) status.power_cap.watts = reading.cap->watts;
  return status;
}

EnergyPoint LocalGpus::take_energy(const std::string& id) {
  OpenDevice& open = devices_.at(id);
  const Duration now = Instant::now().uptime;
  const double until = open.trace.settled_until(now).value_or(to_seconds(now));
  return {steady_seconds() - (to_seconds(now) - until),
          open.trace.between(std::exchange(open.taken_until, until), until)};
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
