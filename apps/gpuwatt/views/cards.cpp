#include "apps/gpuwatt/views/cards.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "common/format.hpp"
#include "common/units.hpp"

namespace gpuwatt::cli {
namespace {

constexpr double kWarmMarginCelsius = 15;
constexpr double kHotMarginCelsius = 5;
/// A desktop's programs hold less, and keep nobody from the card.
constexpr auto kLeastHeldBytes = static_cast<std::int64_t>(kGibibyte);

}  // namespace

Cell reading_cell(std::optional<double> value, std::string_view unit, Style style) {
  return {format_quantity(value, unit), value ? style : Style::dim};
}

std::string gpu_name(const GpuStatus& gpu, std::size_t columns) {
  constexpr std::size_t kRoomForBrands = 100;
  std::string name = gpu.name;
  for (const std::string_view brand : {"AMD ", "Radeon ", "NVIDIA ", "GeForce "}) {
    if (columns < kRoomForBrands && name.starts_with(brand)) name.erase(0, brand.size());
  }
  return gpu.integrated ? name + " (integrated)" : name;
}

Cell state_cell(const GpuStatus& gpu) {
  Cell cell("", Style::warning);
  if (gpu.state > GpuState::asleep) {
    cell = {std::string(name_of(gpu.state)), Style::bad};
  } else if (!idle_holders(gpu).empty()) {
    cell = {"held, idle", Style::warning};
  } else if (gpu.state != GpuState::active) {
    cell = {std::string(name_of(gpu.state)), Style::dim};
  } else if (gpu.working == true) {
    cell = {"working", Style::good};
  }
  if (gpu.simulated) cell.text += cell.text.empty() ? "simulated" : ", simulated";
  return cell;
}

Cell temperature_cell(const GpuStatus& gpu) {
  for (const auto sensor : {ThermalSensor::junction, ThermalSensor::edge, ThermalSensor::memory}) {
    const auto celsius = gpu.sample.temperature_celsius[sensor];
    if (!celsius) continue;
    const auto critical = gpu.critical_celsius[sensor];
    Style style = Style::plain;
    if (critical && *celsius >= *critical - kWarmMarginCelsius) style = Style::warning;
    if (critical && *celsius >= *critical - kHotMarginCelsius) style = Style::bad;
    return {format_quantity(celsius, "°C"), style};
  }
  return {std::string(kUnknown), Style::dim};
}

Cell vram_cell(const Sample& sample) {
  const auto in_gibibytes = [](std::optional<double> bytes) {
    return bytes ? format_quantity(*bytes / kGibibyte, "", 1) : std::string(kUnknown);
  };
  if (!sample.memory_total_bytes()) return format_bytes(sample.memory_used_bytes());
  return fmt::format("{}{}/{} GiB", sample.computes_in_gtt() ? "GTT " : "", in_gibibytes(sample.memory_used_bytes()),
                     in_gibibytes(sample.memory_total_bytes()));
}

Cell cap_cell(const PowerCap& cap) {
  const Style managed = cap.in_force ? Style::good : Style::warning;
  return reading_cell(cap.watts, "W", cap.target_watts ? managed : Style::plain);
}

Cell cap_reason(const GpuStatus& gpu) {
  const PowerCap& cap = gpu.power_cap;
  std::vector<std::string> parts = {cap.reason.sentence()};
  if (cap.manual_watts && cap.manual_watts != cap.target_watts) {
    parts.push_back(fmt::format("the manual cap is {} W", *cap.manual_watts));
  }
  if (cap.last_read_watts && !cap.watts) parts.push_back(fmt::format("{} W when last read", *cap.last_read_watts));
  if (gpu.simulated) parts.emplace_back("a simulated card");
  if (!cap.warning.empty()) parts.push_back(cap.warning.sentence());
  const bool pending = cap.target_watts && !cap.in_force;
  if (pending && cap.warning.empty()) parts.push_back(fmt::format("{} W is not in force", *cap.target_watts));
  return {join(parts, "; "), pending || !cap.warning.empty() ? Style::warning : Style::plain};
}

bool is_capped(const GpuStatus& gpu) {
  const PowerCap& cap = gpu.power_cap;
  return cap.source.kind != CapSource::Kind::none || cap.target_watts || cap.clock_limit || !cap.warning.empty();
}

std::vector<std::string> idle_holders(const GpuStatus& gpu) {
  std::vector<std::string> labels;
  for (const Process& process : gpu.processes) {
    const bool large = !process.memory_bytes() || *process.memory_bytes() >= kLeastHeldBytes;
    if (gpu.working == false && large && std::ranges::count(labels, holder_label(process)) == 0)
      labels.push_back(holder_label(process));
  }
  return labels;
}

std::string holder_label(const Process& process) {
  const auto name = process.program().empty() ? fmt::format("pid {}", process.pid) : process.program();
  return process.user.empty() ? name : fmt::format("{} ({})", name, process.user.c_str());
}

std::string idle_text(std::optional<WallTime> since, WallTime now) {
  if (!since || *since > now) return "idle";
  constexpr std::size_t kDateLength = std::string_view("2026-12-25 ").size();
  auto time = format_local_time(*since);
  time.resize(time.rfind(':'));
  return fmt::format("idle since {} ({})", now - *since < 24h ? time.substr(kDateLength) : time,
                     format_elapsed(now - *since));
}

Cell tuning_cell(const TuningStatus& tuning) {
  if (tuning.phase != TuningPhase::holding || !tuning.slowdown || !tuning.signal) {
    const auto by = tuning.signal ? fmt::format(" by {}", *tuning.signal) : "";
    return {fmt::format("{}{}: {}", tuning.phase, by, tuning.reason),
            tuning.phase == TuningPhase::waiting ? Style::dim : Style::accent};
  }
  // Only steps are counted. Memory activity is an estimate, and the clock is a bound.
  static constexpr std::array kCertainties{"", "about ", "at most "};
  return {
      fmt::format("holding {} at {}, {}{} slower by {}", tuning.program.empty() ? "a program" : tuning.program.c_str(),
                  format_quantity(tuning.cap_watts, "W"), kCertainties.at(static_cast<std::size_t>(*tuning.signal)),
                  format_percent(tuning.slowdown), *tuning.signal),
      Style::good};
}

}  // namespace gpuwatt::cli
