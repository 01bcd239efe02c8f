#pragma once

// The parts of libamd_smi's interface that are used, after ROCm 7's amdsmi.h. A status of 0 is success, and a value
// that the card lacks reads all ones. These structs grow from release to release, so each has room to spare at its end.

#include <array>
#include <cstddef>
#include <cstdint>

namespace gpuwatt::amdsmi_abi {

using Handle = void*;

inline constexpr std::uint64_t kInitAmdGpus = 2;
inline constexpr int kCurrentTemperature = 0;  ///< Its sensors are numbered as ThermalSensor is.
inline constexpr int kCoreClock = 0;
inline constexpr int kMemoryClock = 4;
inline constexpr std::uint64_t kMaxFanSpeed = 255;  ///< Unless the library says otherwise: ROCm's own has 100.

struct PciAddress {  // amdsmi_bdf_t
  std::uint64_t function : 3;
  std::uint64_t device : 5;
  std::uint64_t bus : 8;
  std::uint64_t domain : 48;
};
static_assert(sizeof(PciAddress) == 8);

struct AsicInfo {  // amdsmi_asic_info_t
  std::array<char, 256> name;
  std::array<std::uint64_t, 480> spare;
};

struct PowerInfo {  // amdsmi_power_info_t
  std::uint64_t watts;
  std::array<std::uint32_t, 2> current_and_average_watts;
  std::uint64_t core_millivolts;
  std::array<std::uint64_t, 125> spare;
};
static_assert(offsetof(PowerInfo, core_millivolts) == 16);

struct EngineUsage {  // amdsmi_engine_usage_t
  std::uint32_t busy_percent;
  std::uint32_t memory_busy_percent;
  std::array<std::uint32_t, 62> spare;
};

struct ClockInfo {  // amdsmi_clk_info_t
  std::uint32_t mhz;
  std::array<std::uint32_t, 63> spare;
};

struct VramUsage {  // amdsmi_vram_usage_t
  std::uint32_t total_mebibytes;
  std::uint32_t used_mebibytes;
  std::array<std::uint32_t, 62> spare;
};

}  // namespace gpuwatt::amdsmi_abi
