#pragma once

// What a GPU is and what was read from it. Plain data: an empty optional or string means unknown.

#include <algorithm>
#include <array>
#include <bitset>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/clocks.hpp"
#include "protocol/fields.hpp"

namespace gpuwatt {

GPUWATT_ENUM(ThermalSensor, edge, junction, memory);
inline constexpr std::array kThermalSensors{ThermalSensor::edge, ThermalSensor::junction, ThermalSensor::memory};

template <typename T>
struct PerThermalSensor {
  std::array<T, kThermalSensors.size()> values{};

  T& operator[](ThermalSensor sensor) { return values[static_cast<std::size_t>(sensor)]; }
  const T& operator[](ThermalSensor sensor) const { return values[static_cast<std::size_t>(sensor)]; }

  bool operator==(const PerThermalSensor&) const = default;
  static void fields(auto& self, auto& field) {
    for (const ThermalSensor sensor : kThermalSensors) field(name_of(sensor).data(), self[sensor]);
  }
};

/// Positions in a ThrottleSet. History stores the bits, so append only.
enum Throttle : std::uint8_t { kThrottlePower, kThrottleCurrent, kThrottleThermal, kThrottleOther };
inline constexpr std::array<std::string_view, 4> kThrottleNames{"power", "current", "thermal", "other"};
using ThrottleSet = std::bitset<kThrottleNames.size()>;

/// An idle card is awake, but left alone so that it can sleep. An unresponsive one is hung, or resetting.
GPUWATT_ENUM(GpuState, active, idle, asleep, unresponsive, gone);

GPUWATT_ENUM(Vendor, unknown, amd, nvidia, intel);

/// What found a GPU. `runtime` is the load generator, for a card that no collector sees.
GPUWATT_ENUM(CollectorKind, amdgpu, hip, wsl, nvml, runtime);

struct Gpu {
  std::string id;      ///< Stable across boots: the PCI address ("0000:03:00.0") where there is one.
  OptionalText model;  ///< PCI vendor and device ("1002:7551"). Another model in the same slot inherits nothing.
  std::string name;
  Vendor vendor = Vendor::unknown;
  CollectorKind collector = CollectorKind::amdgpu;
  bool integrated = false;
  bool simulated = false;
  OptionalText pci_address;
  OptionalText uuid;
  OptionalText architecture;  ///< "gfx1201", "sm_90".
  OptionalText driver_version;
  std::optional<int> compute_units;
  std::optional<int> runtime_index;  ///< Its number in HIP's or CUDA's own order.
  PerThermalSensor<bool> has_sensor;
  PerThermalSensor<std::optional<double>> critical_celsius;
  std::map<std::string, std::string> sources;  ///< Sample field to library, where several feed one GPU.
  Reason cap_refusal;                          ///< Why no cap can be set; empty if one can.
  ClockSupport clock;
  Reason power_advice;  ///< How to get watts from a card that gives none; empty if it does, or there is no way.
  Reason unseen;        ///< Why programs may use the card without being listed; empty if none can.

  bool operator==(const Gpu&) const = default;
  static void fields(auto& self, auto& field) {
    GPUWATT_VISIT_FIELDS(id, name, vendor, collector, integrated, simulated, model, pci_address, uuid, architecture,
                         driver_version, compute_units, runtime_index, critical_celsius, sources)
    field(ReasonKeys{"power_advice", "power_advice_why", true}, self.power_advice);
    field(ReasonKeys{"unseen", "unseen_why", true}, self.unseen);
  }
};

/// Each number here has a row in protocol/sensors.hpp, but for the counter.
struct Sample {
  std::optional<double> busy_percent;
  std::optional<double> memory_busy_percent;
  std::optional<double> power_watts;
  std::optional<double> card_energy_joules;  ///< The card's own counter, from any origin. It may freeze or restart.
  PerThermalSensor<std::optional<double>> temperature_celsius;
  std::optional<double> core_clock_mhz;
  std::optional<double> memory_clock_mhz;
  std::optional<double> fan_rpm;
  std::optional<double> fan_percent;
  std::optional<double> voltage_volts;
  std::optional<std::int64_t> vram_used_bytes;
  std::optional<std::int64_t> vram_total_bytes;
  std::optional<std::int64_t> vram_reserved_bytes;  ///< Held by the driver: neither used nor free.
  std::optional<std::int64_t> gtt_used_bytes;       ///< System memory that an integrated GPU uses. Empty on other GPUs.
  std::optional<std::int64_t> gtt_total_bytes;
  std::optional<ThrottleSet> throttled_by;
  std::optional<int> pcie_link_lanes;
  std::optional<double> pcie_link_gigatransfers;  ///< Per second and lane.

  /// ROCm gives a program the larger of an integrated GPU's two pools.
  bool computes_in_gtt() const { return gtt_total_bytes > vram_total_bytes; }
  auto memory_used_bytes() const { return computes_in_gtt() ? gtt_used_bytes : vram_used_bytes; }
  auto memory_total_bytes() const { return computes_in_gtt() ? gtt_total_bytes : vram_total_bytes; }

  bool operator==(const Sample&) const = default;
};

/// The cap and its limits as the card gives them. A cap, maximum or default of 0 is unknown; a minimum of 0 is real.
struct CapReading {
  std::optional<int> watts;
  std::optional<int> min_watts;
  std::optional<int> max_watts;
  std::optional<int> default_watts;
  bool survives_sleep = false;  ///< Whether the driver is known to restore the cap when the card wakes.
};

/// What started a process.
struct ProcessOrigin {
  std::string job;       ///< "slurm:4242", "pod:NAMESPACE/NAME", "container:ID" or "unit:NAME"; empty for none of them.
  int launcher_pid = 0;  ///< The nearest `gpuwatt` among itself and its ancestors.
  std::string launch;    ///< The same for all ranks and workers of one launch, and never for another, in any boot.

  bool operator==(const ProcessOrigin&) const = default;
};

struct Process {
  int pid = 0;
  OptionalText name;  ///< The program's name, never its arguments.
  OptionalText user;
  std::optional<std::int64_t> vram_bytes;
  std::optional<std::int64_t> gtt_bytes;  ///< Only on an integrated GPU.
  OptionalText script;                    ///< What an interpreter runs: a file's name, or a Python module.
  std::vector<std::string> aliases;       ///< What else it calls itself. Only policies see these.
  ProcessOrigin origin;
  OptionalText folder;      ///< The name of the folder that tells this script from another of the same name.
  bool computes = false;    ///< Through ROCm or CUDA, whose work is not in `engine_ratio`.
  double engine_ratio = 0;  ///< The share of the time since the last scan that the card spent on its DRM jobs.
  std::optional<double> compute_ratio;  ///< The same for all its work, where the driver gives that, as NVML does.
  std::optional<double> cpu_cores;      ///< The CPU time that it took since the last scan, over the time that passed.
  std::optional<bool> working;          ///< This and the next are for daemon/work/ to say, not for a collector.
  std::optional<WallTime> idle_since;

  /// What people call it, and accounts, jobs and curves go by.
  std::string program() const {
    // These say nothing by themselves. Any other script is the same program in whichever folder it lies.
    constexpr std::array kCommonScripts{"main.", "__main__.", "app.", "run.", "launch.", "start.", "index.", "cli."};
    const bool common = std::ranges::any_of(kCommonScripts, [&](const char* stem) { return script.starts_with(stem); });
    if (common && !folder.empty()) return folder + "/" + script;
    return script.empty() ? name : script;
  }
  std::optional<std::int64_t> memory_bytes() const {
    return gtt_bytes ? *gtt_bytes + vram_bytes.value_or(0) : vram_bytes;
  }

  bool operator==(const Process&) const = default;
  static void fields(auto& self, auto& field) {
    GPUWATT_VISIT_FIELDS(pid, name, script, folder, user, vram_bytes, gtt_bytes, working, idle_since)
    OptionalText called = self.program();
    field("program", called);
  }
};

}  // namespace gpuwatt
