#pragma once

// The part of NVIDIA's management library that is used, after nvml.h of CUDA 13, so that it builds without CUDA.

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "collectors/nvml/crash.hpp"
#include "common/result.hpp"

namespace gpuwatt::nvml {

using Handle = void*;

enum Return : int {
  kSuccess = 0,
  kNotSupported = 3,
  kNoPermission = 4,
  kNotFound = 6,
  kInsufficientSize = 7,
  kTimeout = 10,
  kFunctionNotFound = 13,
  kGpuIsLost = 15,
  kResetRequired = 16,
  kNotReady = 27,
};

inline constexpr int kGraphicsClock = 0;
inline constexpr int kMemoryClock = 2;
inline constexpr int kDieSensor = 0;
inline constexpr int kSlowdownThreshold = 1;
inline constexpr int kMemoryThreshold = 2;
inline constexpr unsigned kMemoryTemperatureField = 82;
inline constexpr int kUnsignedIntValue = 1;

inline constexpr std::uint64_t kReasonPowerCap = 0x4;
inline constexpr std::uint64_t kReasonHardwareSlowdown = 0x8;
inline constexpr std::uint64_t kReasonSyncBoost = 0x10;
inline constexpr std::uint64_t kReasonThermal = 0x20 | 0x40;
inline constexpr std::uint64_t kReasonPowerBrake = 0x80;

/// How NVML marks a struct that has several versions.
template <typename Struct>
constexpr unsigned struct_version(unsigned number) {
  return sizeof(Struct) | number << 24;
}

struct PciInfo {  // nvmlPciInfo_t
  std::array<char, 16> legacy_bus_id;
  unsigned domain;
  unsigned bus;
  unsigned device;
  std::uint16_t vendor_id;
  std::uint16_t device_id;
  unsigned subsystem_id;
  std::array<char, 32> bus_id;
};
static_assert(sizeof(PciInfo) == 68);

struct Utilization {  // nvmlUtilization_t
  unsigned gpu_percent;
  unsigned memory_percent;
};

struct MemoryV1 {  // nvmlMemory_t
  std::uint64_t total_bytes;
  std::uint64_t free_bytes;
  std::uint64_t used_bytes;  ///< Includes what the driver reserves.
};

struct MemoryV2 {  // nvmlMemory_v2_t
  unsigned version;
  std::uint64_t total_bytes;
  std::uint64_t reserved_bytes;
  std::uint64_t free_bytes;
  std::uint64_t used_bytes;
};
static_assert(sizeof(MemoryV2) == 40);

struct FanSpeed {  // nvmlFanSpeedInfo_t
  unsigned version;
  unsigned fan;
  unsigned rpm;
};

struct FieldValue {  // nvmlFieldValue_t
  unsigned field;
  unsigned scope;
  std::array<std::int64_t, 2> timing;
  int type;
  Return status;
  unsigned unsigned_value;  ///< The start of a union of eight bytes.
  unsigned rest_of_union;
};
static_assert(sizeof(FieldValue) == 40 && offsetof(FieldValue, unsigned_value) == 32);

struct ProcessInfo {  // nvmlProcessInfo_v2_t
  unsigned pid;
  std::uint64_t vram_bytes;  ///< All ones if unknown, as under WSL.
  std::array<unsigned, 2> mig_instance;
};
static_assert(sizeof(ProcessInfo) == 24);

struct ProcessUtilization {  // nvmlProcessUtilizationSample_t
  unsigned pid;
  std::uint64_t unix_microseconds;
  unsigned sm_percent;
  std::array<unsigned, 3> other_engines;
};
static_assert(sizeof(ProcessUtilization) == 32);

/// A function that an older driver may lack. Calling it then fails as NVML itself would.
template <typename... Arguments>
struct Function {
  Return (*pointer)(Arguments...) = nullptr;

  Return operator()(Arguments... arguments) const {
    const CallScope scope;
    return pointer != nullptr ? pointer(arguments...) : kFunctionNotFound;
  }
};

/// NVML is thread-safe, so all GPUs share one of these.
struct Api {
  /// Loads and initialises the library. Fails with Fault::not_found if it is not installed.
  static Result<std::shared_ptr<const Api>> open();

  std::string describe(Return status) const;

  const char* (*error_string)(Return) = nullptr;
  Function<> init;
  Function<char*, unsigned> driver_version;
  Function<unsigned*> count;
  Function<unsigned, Handle*> handle;
  Function<Handle, char*, unsigned> name;
  Function<Handle, char*, unsigned> uuid;
  Function<Handle, PciInfo*> pci_info;
  Function<Handle, int*, int*> compute_capability;
  Function<Handle, Utilization*> utilization;
  Function<Handle, unsigned*> power_milliwatts;
  Function<Handle, std::uint64_t*> energy_millijoules;
  Function<Handle, int, unsigned*> temperature;
  Function<Handle, int, unsigned*> temperature_threshold;
  Function<Handle, int, FieldValue*> field_values;
  Function<Handle, int, unsigned*> clock_mhz;
  Function<Handle, unsigned*> fan_percent;
  Function<Handle, FanSpeed*> fan_rpm;
  Function<Handle, MemoryV1*> memory_v1;
  Function<Handle, MemoryV2*> memory_v2;
  Function<Handle, std::uint64_t*> slowdown_reasons;
  Function<Handle, unsigned*> link_lanes;
  Function<Handle, unsigned*> link_generation;
  Function<Handle, unsigned*, ProcessInfo*> compute_processes;
  Function<Handle, unsigned*, ProcessInfo*> graphics_processes;
  Function<Handle, ProcessUtilization*, unsigned*, std::uint64_t> process_utilization;
  Function<Handle, unsigned*> limit_milliwatts;
  Function<Handle, unsigned*> default_limit_milliwatts;
  Function<Handle, unsigned*, unsigned*> limit_range_milliwatts;
  Function<Handle, unsigned> set_limit_milliwatts;
};

}  // namespace gpuwatt::nvml
