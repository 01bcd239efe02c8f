#include "tools/smi/columns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "common/csv.hpp"
#include "common/format.hpp"
#include "common/text.hpp"
#include "common/units.hpp"
#include "tools/smi/unanswered.hpp"

namespace gpuwatt::smi {
namespace {

template <typename Number>
Value known_number(std::optional<Number> number) {
  return number ? Value(static_cast<double>(*number)) : Value();
}

Value known_text(std::string text) {
  return text.empty() ? Value() : Value(std::move(text));
}

/// nvidia-smi rounds sizes up.
Value mebibytes_of(std::optional<std::int64_t> bytes) {
  return bytes ? Value(std::ceil(static_cast<double>(*bytes) / kMebibyte)) : Value();
}

template <auto Member>
Value of_sample(const Row& row) {
  return known_number(row.gpu.sample.*Member);
}

template <auto Member>
Value of_memory(const Row& row) {
  return mebibytes_of(std::invoke(Member, row.gpu.sample));
}

/// A resting card's load is left unread, but only a card without work rests. Schedulers take [N/A] for a busy one.
template <auto Member>
Value of_load(const Row& row) {
  const bool resting = row.gpu.state == GpuState::idle || row.gpu.state == GpuState::asleep;
  return resting ? Value(0.0) : of_sample<Member>(row);
}

template <auto Member>
Value of_cap(const Row& row) {
  return known_number(row.gpu.power_cap.*Member);
}

template <Throttle Reason>
Value of_throttle(const Row& row) {
  const auto& reasons = row.gpu.sample.throttled_by;
  return reasons ? Value((*reasons)[Reason] ? "Active" : "Not Active") : Value();
}

/// A part of the address, counted from its end, since the domain may be long.
template <std::size_t FromEnd, std::size_t Digits>
Value of_address(const Row& row) {
  const auto address = listed_bus_id(row.gpu);
  return address.size() < FromEnd ? Value() : Value("0x" + address.substr(address.size() - FromEnd, Digits));
}

Value timestamp_field(const Row& row) {
  auto text = format_local_time(row.time);
  std::ranges::replace(text, '-', '/');
  return fmt::format("{}.{:03}", text, row.time.time_since_epoch().count() % 1000);
}

Value name_field(const Row& row) {
  return listed_name(row.gpu);
}

Value uuid_field(const Row& row) {
  return listed_uuid(row.gpu);
}

Value bus_id_field(const Row& row) {
  return known_text(listed_bus_id(row.gpu));
}

Value device_id_field(const Row& row) {
  const auto ids = split(row.gpu.model, ':');
  if (ids.size() != 2) return {};
  return fmt::format("0x{:04X}{:04X}", parse_integer(ids[1], 16).value_or(0), parse_integer(ids[0], 16).value_or(0));
}

Value link_generation_field(const Row& row) {
  const auto gigatransfers = row.gpu.sample.pcie_link_gigatransfers;
  if (!gigatransfers) return {};
  const std::array speeds{2.5, 5.0, 8.0, 16.0, 32.0, 64.0};
  const auto* speed = std::ranges::find(speeds, *gigatransfers);
  return speed == speeds.end() ? Value() : Value(static_cast<double>(speed - speeds.begin() + 1));
}

Value free_memory_field(const Row& row) {
  const auto& sample = row.gpu.sample;
  if (!sample.memory_total_bytes() || !sample.memory_used_bytes()) return {};
  const auto unused = *sample.memory_total_bytes() - *sample.memory_used_bytes();
  return mebibytes_of(std::max<std::int64_t>(0, unused - sample.vram_reserved_bytes.value_or(0)));
}

/// Unknown for AMD's cards: installers pick CUDA builds by it.
Value compute_capability_field(const Row& row) {
  const auto& architecture = row.gpu.architecture;
  if (!architecture.starts_with("sm_") || architecture.size() < 5) return {};
  return fmt::format("{}.{}", architecture.substr(3, architecture.size() - 4), architecture.back());
}

/// MI300 has no edge sensor.
Value temperature_field(const Row& row) {
  const auto& celsius = row.gpu.sample.temperature_celsius;
  return known_number(celsius[ThermalSensor::edge] ? celsius[ThermalSensor::edge] : celsius[ThermalSensor::junction]);
}

const QueryField kGpuQueryFields[] = {
    {"timestamp", "", "", timestamp_field},
    {"driver_version", "", "", [](const Row& row) { return known_text(row.gpu.driver_version); }},
    {"count", "", "", [](const Row& row) { return Value(static_cast<double>(row.gpu_count)); }},
    {"index", "", "", [](const Row& row) { return Value(static_cast<double>(row.gpu.index)); }},
    {"name", "gpu_name", "", name_field},
    {"uuid", "gpu_uuid", "", uuid_field},
    {"pci.bus_id", "gpu_bus_id", "", bus_id_field},
    {"pci.domain", "", "", of_address<12, 4>},
    {"pci.bus", "", "", of_address<7, 2>},
    {"pci.device", "", "", of_address<4, 2>},
    {"pci.device_id", "", "", device_id_field},
    {"pcie.link.gen.current", "", "", link_generation_field},
    {"pcie.link.gen.gpucurrent", "", "", link_generation_field},
    {"pcie.link.width.current", "", "", of_sample<&Sample::pcie_link_lanes>},
    {"compute_cap", "", "", compute_capability_field},
    {"fan.speed", "", "%", of_sample<&Sample::fan_percent>},
    {"memory.total", "", "MiB", of_memory<&Sample::memory_total_bytes>},
    {"memory.reserved", "", "MiB", of_memory<&Sample::vram_reserved_bytes>},
    {"memory.used", "", "MiB", of_memory<&Sample::memory_used_bytes>},
    {"memory.free", "", "MiB", free_memory_field},
    {"utilization.gpu", "", "%", of_load<&Sample::busy_percent>},
    {"utilization.memory", "", "%", of_load<&Sample::memory_busy_percent>},
    {"temperature.gpu", "", "", temperature_field},
    {"temperature.memory", "", "",
     [](const Row& row) { return known_number(row.gpu.sample.temperature_celsius[ThermalSensor::memory]); }},
    {"power.draw", "", "W", of_sample<&Sample::power_watts>},
    {"power.draw.average", "", "W", of_sample<&Sample::power_watts>},
    {"power.limit", "", "W", of_cap<&PowerCap::watts>},
    {"enforced.power.limit", "", "W", of_cap<&PowerCap::watts>},
    {"power.default_limit", "", "W", of_cap<&PowerCap::default_watts>},
    {"power.min_limit", "", "W", of_cap<&PowerCap::min_watts>},
    {"power.max_limit", "", "W", of_cap<&PowerCap::max_watts>},
    {"clocks.current.graphics", "clocks.gr", "MHz", of_sample<&Sample::core_clock_mhz>},
    {"clocks.current.sm", "clocks.sm", "MHz", of_sample<&Sample::core_clock_mhz>},
    {"clocks.current.memory", "clocks.mem", "MHz", of_sample<&Sample::memory_clock_mhz>},
    {"clocks_event_reasons.sw_power_cap", "clocks_throttle_reasons.sw_power_cap", "", of_throttle<kThrottlePower>},
    {"clocks_event_reasons.sw_thermal_slowdown", "clocks_throttle_reasons.sw_thermal_slowdown", "",
     of_throttle<kThrottleThermal>},
};

const QueryField kProcessQueryFields[] = {
    {"timestamp", "", "", timestamp_field},
    {"gpu_name", "", "", name_field},
    {"gpu_bus_id", "", "", bus_id_field},
    {"gpu_uuid", "", "", uuid_field},
    {"gpu_serial"},
    {"pid", "", "", [](const Row& row) { return Value(static_cast<double>(row.process->pid)); }},
    {"process_name", "name", "", [](const Row& row) { return known_text(row.process->name); }},
    {"used_gpu_memory", "used_memory", "MiB", [](const Row& row) { return mebibytes_of(row.process->memory_bytes()); }},
};

/// Callers split on commas and know no quoting, while a CSV reader or a spreadsheet obeys quotes and formulas.
std::string unquoted_cell(std::string_view text) {
  std::string cell = printable(text);
  std::erase_if(cell, [](char letter) { return letter == ',' || letter == ';' || letter == '"'; });
  return inert_in_spreadsheet(cell);
}

}  // namespace

std::span<const QueryField> gpu_fields() {
  static const auto fields = [] {
    auto all = unanswered_gpu_fields();
    all.insert(all.begin(), std::begin(kGpuQueryFields), std::end(kGpuQueryFields));
    return all;
  }();
  return fields;
}

std::span<const QueryField> process_fields() {
  return kProcessQueryFields;
}

Result<std::vector<QueryField>> choose_fields(std::span<const QueryField> known,
                                              const std::vector<std::string>& names) {
  std::vector<QueryField> chosen;
  for (const auto& name : names) {
    const auto field = std::ranges::find_if(known, [lower = to_lower(name)](const QueryField& candidate) {
      return !lower.empty() && (lower == to_lower(candidate.name) || lower == to_lower(candidate.alias));
    });
    if (field == known.end() && !in_unanswered_family(to_lower(name)))
      return bad_input(fmt::format("Field \"{}\" is not a valid field to query.", printable(name)));
    chosen.push_back(field == known.end() ? QueryField{name} : *field);
  }
  return chosen;
}

std::string QueryField::text(const Row& row, bool with_unit) const {
  const auto found = read(row);
  if (const auto* words = std::get_if<std::string>(&found)) return unquoted_cell(*words);
  const auto* number = std::get_if<double>(&found);
  if (number == nullptr) return "[N/A]";
  const auto digits = fmt::format("{:.{}f}", *number, unit == "W" ? 2 : 0);
  return with_unit && !unit.empty() ? fmt::format("{} {}", digits, unit) : digits;
}

std::string listed_name(const Gpu& gpu) {
  const bool says_so = to_lower(gpu.name).find("simulated") != std::string::npos;
  return gpu.simulated && !says_so ? gpu.name + " (simulated)" : gpu.name;
}

std::string listed_uuid(const Gpu& gpu) {
  return gpu.uuid.empty() ? "GPU-" + gpu.id : std::string(gpu.uuid);
}

std::string listed_bus_id(const Gpu& gpu) {
  if (gpu.pci_address.empty()) return {};
  auto address = fmt::format("{:0>16}", gpu.pci_address);
  std::ranges::transform(address, address.begin(), [](unsigned char letter) { return std::toupper(letter); });
  return address;
}

}  // namespace gpuwatt::smi
