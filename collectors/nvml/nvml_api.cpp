#include "collectors/nvml/nvml_api.hpp"

#include <fmt/format.h>

#include "collectors/isolated/trust.hpp"
#include "common/shared_library.hpp"

namespace gpuwatt::nvml {
namespace {

void bind_nvml(const SharedLibrary& library, Api& api) {
  const auto bind = [&](auto& function, auto... names) { (library.bind(names, function.pointer) || ...); };
  library.bind("nvmlErrorString", api.error_string);
  bind(api.init, "nvmlInit_v2");
  bind(api.driver_version, "nvmlSystemGetDriverVersion");
  bind(api.count, "nvmlDeviceGetCount_v2");
  bind(api.handle, "nvmlDeviceGetHandleByIndex_v2");
  bind(api.name, "nvmlDeviceGetName");
  bind(api.uuid, "nvmlDeviceGetUUID");
  bind(api.pci_info, "nvmlDeviceGetPciInfo_v3");
  bind(api.compute_capability, "nvmlDeviceGetCudaComputeCapability");
  bind(api.utilization, "nvmlDeviceGetUtilizationRates");
  bind(api.power_milliwatts, "nvmlDeviceGetPowerUsage");
  bind(api.energy_millijoules, "nvmlDeviceGetTotalEnergyConsumption");
  bind(api.temperature, "nvmlDeviceGetTemperature");
  bind(api.temperature_threshold, "nvmlDeviceGetTemperatureThreshold");
  bind(api.field_values, "nvmlDeviceGetFieldValues");
  bind(api.clock_mhz, "nvmlDeviceGetClockInfo");
  bind(api.fan_percent, "nvmlDeviceGetFanSpeed");
  bind(api.fan_rpm, "nvmlDeviceGetFanSpeedRPM");
  bind(api.memory_v1, "nvmlDeviceGetMemoryInfo");
  bind(api.memory_v2, "nvmlDeviceGetMemoryInfo_v2");
  bind(api.slowdown_reasons, "nvmlDeviceGetCurrentClocksEventReasons", "nvmlDeviceGetCurrentClocksThrottleReasons");
  bind(api.link_lanes, "nvmlDeviceGetCurrPcieLinkWidth");
  bind(api.link_generation, "nvmlDeviceGetCurrPcieLinkGeneration");
  bind(api.compute_processes, "nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetComputeRunningProcesses_v2");
  bind(api.graphics_processes, "nvmlDeviceGetGraphicsRunningProcesses_v3", "nvmlDeviceGetGraphicsRunningProcesses_v2");
  bind(api.process_utilization, "nvmlDeviceGetProcessUtilization");
  bind(api.limit_milliwatts, "nvmlDeviceGetPowerManagementLimit");
  bind(api.default_limit_milliwatts, "nvmlDeviceGetPowerManagementDefaultLimit");
  bind(api.limit_range_milliwatts, "nvmlDeviceGetPowerManagementLimitConstraints");
  bind(api.set_limit_milliwatts, "nvmlDeviceSetPowerManagementLimit");
}

}  // namespace

Result<std::shared_ptr<const Api>> Api::open() {
  const CallScope scope;  // Loading runs the library's code too.
  const auto library = SharedLibrary::open(
      isolated::keep_trusted({"libnvidia-ml.so.1", "/usr/lib/wsl/lib/libnvidia-ml.so.1"}).libraries);
  if (!library) return library.error();
  auto api = std::make_shared<Api>();
  bind_nvml(*library, *api);
  if (const auto status = api->init()) {
    return Error{Fault::driver, fmt::format("{} did not start: {}", library->path(), api->describe(status))};
  }
  return std::shared_ptr<const Api>(std::move(api));
}

std::string Api::describe(Return status) const {
  const char* const text = error_string != nullptr ? error_string(status) : nullptr;
  return fmt::format("{} (NVML error {})", text != nullptr ? text : "failure", static_cast<int>(status));
}

}  // namespace gpuwatt::nvml
