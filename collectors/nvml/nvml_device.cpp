#include "collectors/nvml/nvml_device.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "collectors/cap_range.hpp"
#include "collectors/isolated/report.hpp"
#include "collectors/nvml/nvml_sample.hpp"
#include "collectors/processes.hpp"
#include "collectors/wsl/holders.hpp"
#include "common/text.hpp"
#include "common/units.hpp"

namespace gpuwatt::nvml {
namespace {

constexpr Duration kProcessListInterval = 1s;

/// Each NVML call restarts the driver's idle timer, so an idle card that can sleep is left alone for this long.
constexpr Duration kNvidiaIdlePause = 30s;

template <typename Call, typename... Arguments>
std::string text_from_nvml(const Call& call, Arguments... arguments) {
  std::array<char, 128> text{};
  if (call(arguments..., text.data(), text.size() - 1) != kSuccess) return {};
  return printable(text.data());
}

Reason why_no_cap(const Api& api, Handle card, const CollectorOptions& options) {
  if (under_wsl(options.dev_root)) return why::cap_set_in_windows("with nvidia-smi.exe -pl as an administrator");
  const auto limit = read_limit(api, card);
  if (!limit || !limit->max_watts) return why::no_driver_cap();
  if (auto refusal = range_refusal(*limit); !refusal.empty() || options.nvidia_caps) return refusal;
  return why::nvidia_caps_off(why::add_setting("nvidia_caps = true", options.config_file));
}

class NvidiaDevice : public Device {
 public:
  NvidiaDevice(std::shared_ptr<NvmlGpu> card, CollectorOptions options)
      : card_(std::move(card)),
        api_(*card_->api),
        options_(std::move(options)),
        power_folder_(fmt::format("{}/bus/pci/devices/{}/power/", options_.sysfs_root, card_->gpu->pci_address)) {
    if (under_wsl(options_.dev_root)) dxg_holders_.emplace(options_);
  }

  Reading read(Instant now) override {
    if (asleep()) {
      paused_until_ = {};
      publish_processes({}, now);
      return {.state = GpuState::asleep};
    }
    if (now.uptime < paused_until_) return {.state = GpuState::idle};

    const auto sample = read_sample(api_, card_->handle);
    if (!sample) {
      publish_processes({}, now);
      return {.state = GpuState::unresponsive, .trouble = sample.error().reason};
    }
    Reading reading{.sample = *sample};
    if (const auto cap = read_limit(api_, card_->handle)) reading.cap = *cap;
    if (now.uptime >= next_process_list_) {
      next_process_list_ = now.uptime + kProcessListInterval - options_.interval / 2;
      publish_processes(list_processes(*sample, now), now);
    }
    if (sample->busy_percent == 0 && !holds_work() && may_sleep()) paused_until_ = now.uptime + kNvidiaIdlePause;
    return reading;
  }

  std::optional<Reading> read_power(Instant now) override {
    if (asleep()) return Reading{.state = GpuState::asleep};
    if (now.uptime < paused_until_) return Reading{.state = GpuState::idle};
    Reading reading;
    nvml::read_power(api_, card_->handle, reading.sample);
    return reading.sample.power_watts ? std::optional(reading) : std::nullopt;
  }

  Result<CapReading> read_cap(Wake wake) override {
    if (wake == Wake::no && asleep()) return Error{Fault::unavailable, why::card_asleep()};
    return read_limit(api_, card_->handle);
  }

  Result<CapReading> write_cap(int watts, Wake wake) override {
    if (options_.read_only) return Error{Fault::read_only, why::writes_turned_off()};
    if (!card_->gpu->cap_refusal.empty()) return Error{Fault::not_supported, card_->gpu->cap_refusal};
    auto range = read_cap(wake);
    if (!range) return range;
    if (!range->max_watts) return Error{Fault::driver, why::driver_range_unknown()};
    if (const auto fits = check_range(watts, *range, 0); !fits) return fits.error();
    if (const auto status = api_.set_limit_milliwatts(card_->handle, watts * 1000U)) {
      auto error = to_error(api_, status, "set the power limit");
      if (status == kNoPermission) error.reason = why::nvml_needs_root(error.reason);
      return error;
    }
    paused_until_ = {};
    return read_limit(api_, card_->handle);
  }

 private:
  std::string power_file(const char* name) const { return read_text(power_folder_ + name); }

  bool asleep() const { return !options_.keep_awake && power_file("runtime_status").starts_with("suspend"); }

  /// Desktop cards are often set to "auto" and yet never suspend.
  bool may_sleep() const {
    return !options_.keep_awake && power_file("control") == "auto" &&
           parse_integer(power_file("runtime_suspended_time")) > 0;
  }

  /// A display server keeps a few MiB on a card that it does not use, and that lets the card sleep.
  bool holds_work() const {
    return std::ranges::any_of(processes_, [](const Process& process) { return process.vram_bytes > 200 * kMebibyte; });
  }

  std::map<int, Process> list_processes(const Sample& sample, Instant now) {
    std::map<int, Process> processes;
    if (dxg_holders_) {  // Under WSL, NVML's list cannot be relied on.
      for (const int pid : dxg_holders_->pids(now.uptime, sample.vram_used_bytes.value_or(0)))
        processes[pid].computes = true;
      return processes;
    }
    processes = read_processes(api_, card_->handle);
    const WallTime since = now.wall - std::max(kProcessListInterval, options_.interval);
    read_compute_ratios(api_, card_->handle, since, sample, processes);
    return processes;
  }

  void publish_processes(const std::map<int, Process>& listed, Instant now) {
    names_.start_scan(now.uptime);
    std::vector<Process> processes;
    for (const auto& [pid, figures] : listed) {
      Process& process = processes.emplace_back(names_.describe(pid));
      process.vram_bytes = figures.vram_bytes;
      process.computes = figures.computes;
      process.compute_ratio = figures.compute_ratio;
    }
    processes_ = processes;
    const std::lock_guard lock(card_->mutex);
    card_->processes = std::move(processes);
  }

  const std::shared_ptr<NvmlGpu> card_;
  const Api& api_;
  const CollectorOptions options_;
  const std::string power_folder_;
  ProcessNames names_{options_};
  std::optional<wsl::DxgHolders> dxg_holders_;
  std::vector<Process> processes_;
  Duration next_process_list_{};
  Duration paused_until_{};
};

}  // namespace

Result<std::shared_ptr<NvmlGpu>> identify_card(const std::shared_ptr<const Api>& api, unsigned index,
                                               const CollectorOptions& options) {
  auto card = std::make_shared<NvmlGpu>();
  card->api = api;
  if (const auto status = api->handle(index, &card->handle)) {
    return to_error(*api, status, fmt::format("open NVIDIA GPU {}", index));
  }
  Gpu gpu{.name = text_from_nvml(api->name, card->handle),
          .vendor = Vendor::nvidia,
          .collector = CollectorKind::nvml,
          .uuid = text_from_nvml(api->uuid, card->handle),
          .driver_version = text_from_nvml(api->driver_version),
          .runtime_index = index,
          .cap_refusal = why_no_cap(*api, card->handle, options)};
  if (under_wsl(options.dev_root)) gpu.unseen = why::windows_programs_unseen();
  if (PciInfo pci{}; api->pci_info(card->handle, &pci) == kSuccess) {
    gpu.model = fmt::format("{:04x}:{:04x}", pci.vendor_id, pci.device_id);
    // Only the text has the function number.
    const std::string_view bus_id(pci.bus_id.data(), ::strnlen(pci.bus_id.data(), pci.bus_id.size()));
    const auto function = parse_integer(bus_id.substr(bus_id.rfind('.') + 1)).value_or(0);
    gpu.pci_address = isolated::pci_address_or_none(pci.domain, pci.bus, pci.device, function);
  }
  gpu.id = gpu.pci_address.empty() ? gpu.uuid : gpu.pci_address;
  if (gpu.id.empty()) return Error{Fault::driver, fmt::format("NVIDIA GPU {} has no address or UUID", index)};
  if (gpu.name.empty()) gpu.name = "NVIDIA GPU";
  if (int major = 0, minor = 0; api->compute_capability(card->handle, &major, &minor) == kSuccess) {
    gpu.architecture = fmt::format("sm_{}{}", major, minor);
  }
  const auto temperatures = read_temperatures(*api, card->handle);
  for (const auto& [sensor, threshold] :
       {std::pair{ThermalSensor::edge, kSlowdownThreshold}, {ThermalSensor::memory, kMemoryThreshold}}) {
    gpu.has_sensor[sensor] = temperatures[sensor].has_value();
    unsigned celsius = 0;
    if (gpu.has_sensor[sensor] && api->temperature_threshold(card->handle, threshold, &celsius) == kSuccess &&
        celsius > 0) {
      gpu.critical_celsius[sensor] = celsius;
    }
  }
  card->gpu = std::make_shared<Gpu>(std::move(gpu));
  return card;
}

std::unique_ptr<Device> open_card(std::shared_ptr<NvmlGpu> card, const CollectorOptions& options) {
  return std::make_unique<NvidiaDevice>(std::move(card), options);
}

}  // namespace gpuwatt::nvml
