#include "apps/gpuwatt/views/status.hpp"

#include <fmt/format.h>

#include <numeric>

#include "apps/gpuwatt/views/chart.hpp"
#include "common/format.hpp"
#include "common/text.hpp"
#include "common/units.hpp"

namespace gpuwatt::cli {
namespace {

constexpr std::size_t kMeterColumns = 10;
constexpr double kWarmMarginCelsius = 15;
constexpr double kHotMarginCelsius = 5;

Cell reading_cell(std::optional<double> value, std::string_view unit, Style style = Style::plain) {
  return {format_quantity(value, unit), value ? style : Style::dim};
}

std::string gpu_name(const GpuStatus& gpu, const Output& output) {
  constexpr std::size_t kRoomForBrands = 100;
  std::string name = gpu.name;
  for (const std::string_view brand : {"AMD ", "Radeon ", "NVIDIA ", "GeForce "}) {
    if (output.columns() < kRoomForBrands && name.starts_with(brand)) name.erase(0, brand.size());
  }
  return gpu.integrated ? name + " (integrated)" : name;
}

/// Empty for a real card that is active, so that the column appears only when some card is not.
Cell state_cell(const GpuStatus& gpu) {
  if (gpu.state == GpuState::active) return {gpu.simulated ? "simulated" : "", Style::warning};
  const bool healthy = gpu.state == GpuState::idle || gpu.state == GpuState::asleep;
  return {fmt::format("{}{}", gpu.state, gpu.simulated ? ", simulated" : ""), healthy ? Style::dim : Style::bad};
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

Cell meter_cell(const GpuStatus& gpu) {
  const auto power = gpu.sample.power_watts;
  const auto cap = gpu.power_cap.watts;
  if (!power || !cap || *cap <= 0) return "";
  return {meter(*power / *cap, kMeterColumns), Style::accent};
}

Cell throttle_cell(ThrottleSet throttles) {
  std::vector<std::string> causes;
  for (std::size_t bit = 0; bit < throttles.size(); ++bit) {
    if (throttles[bit]) causes.emplace_back(kThrottleNames[bit]);
  }
  return {join(causes, ", "), throttles.reset(kThrottlePower).none() ? Style::plain : Style::warning};
}

Cell cap_cell(const PowerCap& cap) {
  const Style managed = cap.in_force ? Style::good : Style::warning;
  return reading_cell(cap.watts, "W", cap.target_watts ? managed : Style::plain);
}

std::string readings_table(const std::vector<HostReport>& reports, const Output& output) {
  constexpr auto kRight = Align::right;
  Table table({{"HOST"},
               {"GPU"},
               {"NAME", Align::left, 1},
               {"STATE"},
               {"BUSY", kRight},
               {"POWER", kRight},
               {"", Align::left, 4},
               {"CAP", kRight},
               {"TEMP", kRight},
               {"VRAM", kRight, 2},
               {"CLOCK", kRight, 5},
               {"FAN", kRight, 6},
               {"THROTTLE", Align::left, 3}});
  std::vector<double> powers;
  for (const HostReport& report : reports) {
    for (const GpuStatus& gpu : report.gpus) {
      table.add({report.host,
                 {std::to_string(gpu.index), Style::bold},
                 gpu_name(gpu, output),
                 state_cell(gpu),
                 reading_cell(gpu.sample.busy_percent, "%"),
                 reading_cell(gpu.sample.power_watts, "W", Style::bold),
                 meter_cell(gpu),
                 cap_cell(gpu.power_cap),
                 temperature_cell(gpu),
                 vram_cell(gpu.sample),
                 reading_cell(gpu.sample.core_clock_mhz, "MHz"),
                 reading_cell(gpu.sample.fan_rpm, "rpm"),
                 throttle_cell(gpu.sample.throttled_by.value_or(ThrottleSet()))});
      const auto power = gpu.sample.power_watts;
      if (power && !gpu.integrated) powers.push_back(*power);
    }
  }
  if (table.empty()) return "";
  std::string text = table.fit(output.columns()).render(output.color());
  if (powers.size() > 1) {
    const double total = std::accumulate(powers.begin(), powers.end(), 0.0);
    text += output.paint(fmt::format("{:.0f} W in all, from {} cards", total, powers.size()), Style::dim) + "\n";
  }
  return text;
}

std::string cap_range(const PowerCap& cap) {
  return cap.min_watts && cap.max_watts ? fmt::format("{}-{} W", *cap.min_watts, *cap.max_watts)
                                        : std::string(kUnknown);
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

std::string processes_table(const std::vector<HostReport>& reports, const Output& output) {
  Table table({{"HOST"}, {"GPU"}, {"PID", Align::right}, {"USER"}, {"VRAM", Align::right}, {"PROCESS"}});
  for (const HostReport& report : reports) {
    for (const GpuStatus& gpu : report.gpus) {
      for (const Process& process : gpu.processes) {
        table.add({report.host,
                   {std::to_string(gpu.index), Style::bold},
                   std::to_string(process.pid),
                   {process.user},
                   format_bytes(process.memory_bytes()),
                   {process.name}});
      }
    }
  }
  return table.empty() ? "" : table.fit(output.columns()).render(output.color());
}

std::vector<std::string> host_troubles(const HostReport& report) {
  if (report.error) {
    // Advice for each of twenty hosts would bury the table.
    const std::string& message = report.error->message();
    return {report.host.empty() ? message : message.substr(0, message.find('\n'))};
  }
  std::vector<std::string> troubles;
  for (const Problem& problem : report.problems) troubles.push_back(problem.reason.sentence());
  if (!report.gpus.empty()) return troubles;
  troubles.emplace_back("the daemon sees no GPU; `gpuwatt doctor` says why");
  for (const CollectorStatus& collector : report.collectors) {
    if (!collector.note.empty()) troubles.push_back(collector.name + ": " + collector.note);
  }
  return troubles;
}

}  // namespace

std::string caps_view(const std::vector<HostReport>& reports, const Output& output) {
  Table table({{"HOST"}, {"GPU"}, {"CAP", Align::right}, {"RANGE", Align::right}, {"SET BY"}, {"WHY"}});
  for (const HostReport& report : reports) {
    for (const GpuStatus& gpu : report.gpus) {
      const CapSource& source = gpu.power_cap.source;
      table.add({report.host,
                 {std::to_string(gpu.index), Style::bold},
                 cap_cell(gpu.power_cap),
                 cap_range(gpu.power_cap),
                 source.kind == CapSource::Kind::none ? "" : source.text(),
                 cap_reason(gpu)});
    }
  }
  return table.empty() ? "" : table.fit(output.columns()).render(output.color());
}

std::string troubles_view(const std::vector<HostReport>& reports, const Output& output) {
  std::string text;
  for (const HostReport& report : reports) {
    for (const std::string& trouble : host_troubles(report)) {
      const auto wrapped = wrap("! " + (report.host.empty() ? "" : report.host + ": ") + trouble, output.columns());
      for (const auto line : split(wrapped, '\n')) text += output.paint(line, Style::bad) + "\n";
    }
  }
  return text;
}

std::string status_view(const std::vector<HostReport>& reports, const Output& output) {
  return paragraphs({readings_table(reports, output), caps_view(reports, output), processes_table(reports, output),
                     troubles_view(reports, output)});
}

}  // namespace gpuwatt::cli
