#include <fmt/format.h>

#include <cmath>
#include <cstring>

#include "collectors/hip/locations.hpp"
#include "collectors/wsl/amdsmi_abi.hpp"
#include "collectors/wsl/runtimes.hpp"
#include "common/files.hpp"
#include "common/units.hpp"

namespace gpuwatt {
namespace isolated {
namespace {

namespace smi = amdsmi_abi;

/// What `function` writes to its last argument; empty if it is missing or fails.
template <typename Answer, typename Function, typename... Arguments>
std::optional<Answer> ask_amdsmi(Function* function, Arguments... arguments) {
  Answer answer{};
  if (function == nullptr || function(arguments..., &answer) != 0) return std::nullopt;
  return answer;
}

template <typename Function, typename... Arguments>
std::vector<smi::Handle> list_handles(Function* function, Arguments... arguments) {
  constexpr std::uint32_t kMaxHandles = 16;
  std::vector<smi::Handle> handles(kMaxHandles);
  std::uint32_t count = kMaxHandles;
  handles.resize(function(arguments..., &count, handles.data()) == 0 ? std::min(count, kMaxHandles) : 0);
  return handles;
}

class AmdsmiProbe : public Probe {
 public:
  void bind(SymbolBinder& binder) override {
    binder.require("amdsmi_init", init_);
    binder.require("amdsmi_get_socket_handles", get_sockets_);
    binder.require("amdsmi_get_processor_handles", get_gpus_);
    binder.require("amdsmi_get_power_info", get_power_);
    binder.optional("amdsmi_get_gpu_device_bdf", get_address_);
    binder.optional("amdsmi_get_gpu_asic_info", get_asic_);
    binder.optional("amdsmi_get_gpu_id", get_device_id_);
    binder.optional("amdsmi_get_gpu_activity", get_usage_);
    binder.optional("amdsmi_get_temp_metric", get_temperature_);
    binder.optional("amdsmi_get_clock_info", get_clock_);
    binder.optional("amdsmi_get_gpu_fan_speed", get_fan_);
    binder.library().bind("amdsmi_get_gpu_fan_speed_max", get_max_fan_);  // Nothing is missing without it.
    binder.optional("amdsmi_get_gpu_vram_usage", get_vram_);
  }

  Result<std::vector<ReportedGpu>> start() override {
    if (const int status = init_(smi::kInitAmdGpus))
      return Error{Fault::driver, fmt::format("amdsmi_init returned {}", status)};
    std::vector<ReportedGpu> gpus;
    for (const smi::Handle socket : list_handles(get_sockets_)) {
      for (const smi::Handle gpu : list_handles(get_gpus_, socket)) {
        gpus_.push_back(gpu);
        gpus.push_back(identify(gpu));
      }
    }
    if (gpus.empty()) return Error{Fault::driver, "it has no GPU"};
    return gpus;
  }

  Sample read(std::size_t index) override {
    const smi::Handle gpu = gpus_[index];
    Sample sample;
    if (const auto power = ask_amdsmi<smi::PowerInfo>(get_power_, gpu)) {
      sample.power_watts = static_cast<double>(power->watts);
      sample.voltage_volts = unless_zero(static_cast<double>(power->core_millivolts), 1000);
    }
    if (const auto usage = ask_amdsmi<smi::EngineUsage>(get_usage_, gpu)) {
      sample.busy_percent = usage->busy_percent;
      sample.memory_busy_percent = usage->memory_busy_percent;
    }
    for (const ThermalSensor sensor : kThermalSensors) {
      const auto celsius =
          ask_amdsmi<std::int64_t>(get_temperature_, gpu, static_cast<int>(sensor), smi::kCurrentTemperature);
      sample.temperature_celsius[sensor] = unless_zero(static_cast<double>(celsius.value_or(0)));
    }
    const auto mhz = [&](int clock) {
      return unless_zero(ask_amdsmi<smi::ClockInfo>(get_clock_, gpu, clock).value_or(smi::ClockInfo{}).mhz);
    };
    sample.core_clock_mhz = mhz(smi::kCoreClock);
    sample.memory_clock_mhz = mhz(smi::kMemoryClock);
    if (const auto speed = ask_amdsmi<std::int64_t>(get_fan_, gpu, 0U)) {
      const auto most = ask_amdsmi<std::uint64_t>(get_max_fan_, gpu, 0U).value_or(smi::kMaxFanSpeed);
      if (most > 0) sample.fan_percent = std::round(100 * static_cast<double>(*speed) / static_cast<double>(most));
    }
    if (const auto vram = ask_amdsmi<smi::VramUsage>(get_vram_, gpu)) {
      set_vram(sample, static_cast<double>(vram->used_mebibytes) * kMebibyte,
               static_cast<double>(vram->total_mebibytes) * kMebibyte);
    }
    return sample;
  }

 private:
  ReportedGpu identify(smi::Handle handle) const {
    ReportedGpu gpu;
    if (const auto asic = ask_amdsmi<smi::AsicInfo>(get_asic_, handle)) {
      gpu.name.assign(asic->name.data(), ::strnlen(asic->name.data(), asic->name.size()));
    }
    if (const auto id = ask_amdsmi<std::uint16_t>(get_device_id_, handle); id > 0)
      gpu.model = fmt::format("1002:{:04x}", *id);
    if (const auto at = ask_amdsmi<smi::PciAddress>(get_address_, handle)) {
      gpu.pci_address = pci_address_or_none(0, at->bus, at->device, at->function);  // libdxcore knows no domain.
    }
    return gpu;
  }

  int (*init_)(std::uint64_t flags) = nullptr;
  int (*get_sockets_)(std::uint32_t* count, smi::Handle* sockets) = nullptr;
  int (*get_gpus_)(smi::Handle socket, std::uint32_t* count, smi::Handle* gpus) = nullptr;
  int (*get_power_)(smi::Handle, smi::PowerInfo*) = nullptr;
  int (*get_address_)(smi::Handle, smi::PciAddress*) = nullptr;
  int (*get_asic_)(smi::Handle, smi::AsicInfo*) = nullptr;
  int (*get_device_id_)(smi::Handle, std::uint16_t*) = nullptr;
  int (*get_usage_)(smi::Handle, smi::EngineUsage*) = nullptr;
  int (*get_temperature_)(smi::Handle, int sensor, int metric, std::int64_t* celsius) = nullptr;
  int (*get_clock_)(smi::Handle, int clock, smi::ClockInfo*) = nullptr;
  int (*get_fan_)(smi::Handle, std::uint32_t fan, std::int64_t* speed) = nullptr;
  int (*get_max_fan_)(smi::Handle, std::uint32_t fan, std::uint64_t* speed) = nullptr;
  int (*get_vram_)(smi::Handle, smi::VramUsage*) = nullptr;
  std::vector<smi::Handle> gpus_;
};

/// WSL's build comes first: ROCm's own has the same name, and finds no GPU here. Release 1.2.0 installed over that one.
TrustedLibraries locate_amdsmi(const CollectorOptions& /*options*/) {
  std::vector<std::string> files{"/opt/rocm-wsl/lib/libamd_smi.so", "libamd_smi.so.1", "libamd_smi.so"};
  for (const auto& folder : rocm_library_folders()) files.push_back(folder + "/libamd_smi.so");
  std::erase_if(files, [](const std::string& file) { return file.starts_with('/') && !path_exists(file); });
  return keep_trusted(files);
}

}  // namespace
}  // namespace isolated

const isolated::Runtime kAmdsmiRuntime{
    .name = "amdsmi",
    .library = "libamd_smi",
    .provides = "watts",
    .start_timeout = 20s,
    .locate = isolated::locate_amdsmi,
    .make_probe = []() -> std::unique_ptr<isolated::Probe> { return std::make_unique<isolated::AmdsmiProbe>(); },
};

}  // namespace gpuwatt
