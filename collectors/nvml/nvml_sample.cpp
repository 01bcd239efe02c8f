#include "collectors/nvml/nvml_sample.hpp"

#include <numeric>
#include <vector>

#include "protocol/sensors.hpp"
#include "protocol/wording/cards.hpp"

namespace gpuwatt::nvml {
namespace {

constexpr std::array kGigatransfersOfGeneration{2.5, 5.0, 8.0, 16.0, 32.0, 64.0};

/// Calls a function whose last argument receives the answer.
template <typename Answer, typename Call, typename... Arguments>
std::optional<Answer> ask_nvml(const Call& call, Arguments... arguments) {
  Answer answer{};
  if (call(arguments..., &answer) != kSuccess) return std::nullopt;
  return answer;
}

template <typename Number>
std::optional<double> from_thousandths(std::optional<Number> number) {
  if (!number) return std::nullopt;
  return static_cast<double>(*number) / 1000;
}

void read_memory(const Api& api, Handle card, Sample& sample) {
  if (MemoryV2 memory{.version = struct_version<MemoryV2>(2)}; api.memory_v2(card, &memory) == kSuccess) {
    sample.vram_total_bytes = memory.total_bytes;
    sample.vram_used_bytes = memory.used_bytes;
    sample.vram_reserved_bytes = memory.reserved_bytes;
  } else if (const auto older = ask_nvml<MemoryV1>(api.memory_v1, card)) {
    sample.vram_total_bytes = older->total_bytes;
    sample.vram_used_bytes = older->used_bytes;
  }
}

/// Idling and clocks that someone chose are reasons too, but not throttling.
ThrottleSet throttles_of(std::uint64_t reasons) {
  ThrottleSet throttles;
  throttles[kThrottlePower] = (reasons & (kReasonPowerCap | kReasonPowerBrake)) != 0;
  throttles[kThrottleThermal] = (reasons & kReasonThermal) != 0;
  const bool unexplained_slowdown =
      (reasons & kReasonHardwareSlowdown) != 0 && (reasons & (kReasonThermal | kReasonPowerBrake)) == 0;
  throttles[kThrottleOther] = unexplained_slowdown || (reasons & kReasonSyncBoost) != 0;
  return throttles;
}

/// Calls `list` with room for a count of entries, and again with more if it asks for that.
template <typename Entry, typename List>
Result<std::vector<Entry>, Return> list_from_nvml(const List& list) {
  std::vector<Entry> entries(128);
  Return status = kInsufficientSize;
  for (int attempt = 0; attempt < 3 && status == kInsufficientSize; ++attempt) {
    auto count = static_cast<unsigned>(entries.size());
    status = list(&count, entries.data());
    const bool complete = status == kSuccess && count <= entries.size();
    entries.resize(complete ? count : std::min(count, 65536U) + 32);  // More may start before the next call.
    if (complete) return entries;
  }
  return status;
}

}  // namespace

void read_power(const Api& api, Handle card, Sample& sample) {
  sample.power_watts = from_thousandths(ask_nvml<unsigned>(api.power_milliwatts, card));
  sample.card_energy_joules = from_thousandths(ask_nvml<std::uint64_t>(api.energy_millijoules, card));
}

Result<Sample> read_sample(const Api& api, Handle card) {
  Sample sample;
  Utilization utilization{};
  const auto status = api.utilization(card, &utilization);
  if (status == kGpuIsLost || status == kResetRequired) return to_error(api, status, "read the card");
  if (status == kSuccess) {
    sample.busy_percent = utilization.gpu_percent;
    sample.memory_busy_percent = utilization.memory_percent;
  }
  read_power(api, card, sample);
  sample.temperature_celsius = read_temperatures(api, card);
  sample.core_clock_mhz = ask_nvml<unsigned>(api.clock_mhz, card, kGraphicsClock);
  sample.memory_clock_mhz = ask_nvml<unsigned>(api.clock_mhz, card, kMemoryClock);
  sample.fan_percent = ask_nvml<unsigned>(api.fan_percent, card);
  if (FanSpeed fan{.version = struct_version<FanSpeed>(1)}; api.fan_rpm(card, &fan) == kSuccess)
    sample.fan_rpm = fan.rpm;
  read_memory(api, card, sample);
  if (const auto reasons = ask_nvml<std::uint64_t>(api.slowdown_reasons, card))
    sample.throttled_by = throttles_of(*reasons);
  sample.pcie_link_lanes = ask_nvml<unsigned>(api.link_lanes, card);
  const auto generation = ask_nvml<unsigned>(api.link_generation, card).value_or(0);
  if (generation >= 1 && generation <= kGigatransfersOfGeneration.size()) {
    sample.pcie_link_gigatransfers = kGigatransfersOfGeneration[generation - 1];
  }
  if (status != kSuccess && !sample.power_watts && !sample.vram_total_bytes && !sample.core_clock_mhz) {
    return to_error(api, status, "read the card");
  }
  return within_bounds(sample);
}

PerThermalSensor<std::optional<double>> read_temperatures(const Api& api, Handle card) {
  PerThermalSensor<std::optional<double>> celsius;
  celsius[ThermalSensor::edge] = ask_nvml<unsigned>(api.temperature, card, kDieSensor);
  FieldValue memory{.field = kMemoryTemperatureField};
  // Cards without the sensor may succeed with 0.
  if (api.field_values(card, 1, &memory) == kSuccess && memory.status == kSuccess && memory.type == kUnsignedIntValue &&
      memory.unsigned_value > 0) {
    celsius[ThermalSensor::memory] = memory.unsigned_value;
  }
  return celsius;
}

Result<CapReading> read_limit(const Api& api, Handle card) {
  const auto nearest_watts = [](unsigned milliwatts) -> std::optional<int> {
    if (milliwatts == 0) return std::nullopt;
    return (milliwatts + 500) / 1000;
  };
  unsigned milliwatts = 0;
  if (const auto status = api.limit_milliwatts(card, &milliwatts)) return to_error(api, status, "read the power limit");
  CapReading cap{.watts = nearest_watts(milliwatts),
                 .default_watts = nearest_watts(ask_nvml<unsigned>(api.default_limit_milliwatts, card).value_or(0))};
  unsigned min_milliwatts = 0;
  unsigned max_milliwatts = 0;
  if (api.limit_range_milliwatts(card, &min_milliwatts, &max_milliwatts) == kSuccess && max_milliwatts > 0) {
    cap.min_watts = (min_milliwatts + 999) / 1000;
    cap.max_watts = max_milliwatts / 1000;
  }
  return cap;
}

std::map<int, Process> read_processes(const Api& api, Handle card) {
  std::map<int, Process> processes;
  // A process that both computes and draws is in both lists, with the same total.
  for (const bool computes : {true, false}) {
    const auto list = list_from_nvml<ProcessInfo>([&](unsigned* count, ProcessInfo* entries) {
      return (computes ? api.compute_processes : api.graphics_processes)(card, count, entries);
    });
    if (!list) continue;
    for (const ProcessInfo& listed : *list) {
      Process& process = processes[static_cast<int>(listed.pid)];
      process.computes |= computes;
      if (const auto used = static_cast<std::int64_t>(listed.vram_bytes); used >= 0 && !process.vram_bytes)
        process.vram_bytes = used;
    }
  }
  return processes;
}

void read_compute_ratios(const Api& api, Handle card, WallTime since, const Sample& sample,
                         std::map<int, Process>& processes) {
  if (processes.empty()) return;
  const auto after = static_cast<std::uint64_t>(std::chrono::microseconds(since.time_since_epoch()).count());
  const auto entries = list_from_nvml<ProcessUtilization>(
      [&](unsigned* count, ProcessUtilization* room) { return api.process_utilization(card, room, count, after); });
  if (!entries && entries.error() != kNotFound) return;
  // Only those that worked are listed, some of them several times.
  std::map<int, std::vector<unsigned>> percents;
  for (const ProcessUtilization& entry : entries ? *entries : std::vector<ProcessUtilization>{}) {
    const int pid = static_cast<int>(entry.pid);
    if (processes.contains(pid) && entry.sm_percent <= 100 && entry.unix_microseconds > after)
      percents[pid].push_back(entry.sm_percent);
  }
  // A busy card without a sample of these processes: the samples are late, or their pids are another namespace's.
  if (percents.empty() && sample.busy_percent != 0) return;
  for (auto& [pid, process] : processes) {
    const auto& own = percents[pid];
    process.compute_ratio =
        own.empty() ? 0 : std::accumulate(own.begin(), own.end(), 0.0) / 100 / static_cast<double>(own.size());
  }
}

Error to_error(const Api& api, Return status, std::string_view action) {
  auto reason = why::nvml_failed(action, api.describe(status));
  switch (status) {
    case kNotSupported:
    case kFunctionNotFound:
      return {Fault::not_supported, std::move(reason)};
    case kGpuIsLost:
    case kResetRequired:
    case kTimeout:
    case kNotReady:
      return {Fault::unavailable, std::move(reason)};
    default:
      return {Fault::driver, std::move(reason)};
  }
}

}  // namespace gpuwatt::nvml
