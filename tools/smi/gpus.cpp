#include "tools/smi/gpus.hpp"

#include <algorithm>
#include <functional>

#include "collectors/nvml/crash.hpp"
#include "collectors/registry.hpp"

namespace gpuwatt::smi {
namespace {

/// Callers of nvidia-smi do not wait long, and the hardware can still be asked.
constexpr Duration kLocalDaemonTimeout = 3s;

bool has_discrete(const std::vector<GpuStatus>& gpus, Vendor vendor) {
  return std::ranges::any_of(gpus, [&](const GpuStatus& gpu) { return gpu.vendor == vendor && !gpu.integrated; });
}

/// Without a `vendor` it keeps AMD's cards, unless NVIDIA has the only discrete ones.
std::vector<GpuStatus> number_gpus(std::vector<GpuStatus> gpus, std::optional<Vendor> vendor) {
  if (!vendor)
    vendor = !has_discrete(gpus, Vendor::amd) && has_discrete(gpus, Vendor::nvidia) ? Vendor::nvidia : Vendor::amd;
  std::erase_if(gpus, [&](const GpuStatus& gpu) { return gpu.vendor != vendor; });
  // Where the runtime numbers some cards, the others have no number that would select them.
  const auto numbered = [](const GpuStatus& gpu) { return gpu.runtime_index.has_value(); };
  if (std::ranges::any_of(gpus, numbered)) std::erase_if(gpus, std::not_fn(numbered));
  for (int place = 0; auto& gpu : gpus) gpu.index = static_cast<std::size_t>(gpu.runtime_index.value_or(place++));
  std::ranges::sort(gpus, {}, &GpuStatus::index);
  return gpus;
}

}  // namespace

GpuReader::GpuReader(const Request& request, std::optional<Client> client)
    : vendor_(request.vendor),
      collector_options_{.sysfs_root = request.value("--sysfs-root").value_or("/sys"),
                         .dev_root = request.value("--dev-root").value_or("/dev"),
                         .hip_library = request.value("--hip-library").value_or(""),
                         .read_only = true},
      collector_names_(request.value("--collectors") ? request.list("--collectors")
                                                     : std::vector<std::string>{"auto"}) {
  if (!client) return;
  auto config = client->config();
  if (config.is_local()) config.timeout = std::min(config.timeout, kLocalDaemonTimeout);
  client_.emplace(std::move(config));
}

Result<std::vector<GpuStatus>> GpuReader::read() {
  if (!client_) return read_hardware();
  auto reply = client_->gpus();
  // This box's cards must never pass for another's.
  if (!reply) return client_->config().is_local() ? read_hardware() : reply.error();

  devices_.clear();
  collectors_.clear();
  std::erase_if(reply->gpus, [](const GpuStatus& gpu) { return gpu.state == GpuState::gone; });
  return number_gpus(std::move(reply->gpus), vendor_);
}

Result<std::vector<GpuStatus>> GpuReader::read_hardware() {
  if (collectors_.empty()) {
    auto made = make_collectors(collector_names_, collector_options_);
    if (!made) return made.error();
    collectors_ = std::move(*made);
  }
  std::vector<GpuStatus> gpus;
  for (const auto& collector : collectors_) {
    // Starting a runtime takes time and may wake its cards, so leave out one whose cards would not be listed.
    const bool nvidia = collector->name() == "nvml";
    if (vendor_ ? nvidia != (vendor_ == Vendor::nvidia) : nvidia && has_discrete(gpus, Vendor::amd)) continue;
    if (nvidia) nvml::explain_crashes();
    const auto first = gpus.size();
    for (const auto& found : collector->scan(Instant::now()).gpus) {
      const auto same = [&](const GpuStatus& gpu) { return gpu.id == found.gpu->id; };
      if (std::ranges::none_of(gpus, same)) gpus.push_back(read_gpu(found));
    }
    // A collector may learn of a card's processes only when the card is read.
    for (auto& found : collector->scan(Instant::now()).gpus) {
      for (std::size_t place = first; place < gpus.size(); ++place) {
        if (gpus[place].id == found.gpu->id) gpus[place].processes = found.processes;
      }
    }
  }
  return number_gpus(std::move(gpus), vendor_);
}

GpuStatus GpuReader::read_gpu(const DetectedGpu& found) {
  auto& open = devices_[found.gpu->id];
  if (!open.device || open.binding != found.binding) open = {found.binding, found.open()};
  const Reading reading = read_with_cap(*open.device);
  const auto cap = reading.cap.value_or(CapReading{});
  if (reading.state == GpuState::gone) open.device.reset();
  GpuStatus gpu{*found.gpu};
  gpu.state = reading.state;
  gpu.sample = {reading.sample};
  gpu.power_cap = {
      .watts = cap.watts, .min_watts = cap.min_watts, .max_watts = cap.max_watts, .default_watts = cap.default_watts};
  return gpu;
}

}  // namespace gpuwatt::smi
