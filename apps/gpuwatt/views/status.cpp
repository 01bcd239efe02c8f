#include "apps/gpuwatt/views/status.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "apps/gpuwatt/views/cards.hpp"
#include "apps/gpuwatt/views/chart.hpp"
#include "client/gpus.hpp"
#include "client/status.hpp"
#include "common/format.hpp"
#include "common/text.hpp"

namespace gpuwatt::cli {
namespace {

constexpr std::size_t kMeterColumns = 10;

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
  for (const HostReport& report : reports) {
    for (const GpuStatus& gpu : report.gpus) {
      table.add({report.host,
                 {std::to_string(gpu.index), Style::bold},
                 gpu_name(gpu, output.columns()),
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
    }
  }
  if (table.empty()) return "";
  const auto total = total_power_text(reports);
  return table.fit(output.columns()).render(output.color()) +
         (total.empty() ? "" : output.paint(total, Style::dim) + "\n");
}

std::string cap_range(const PowerCap& cap) {
  return cap.min_watts && cap.max_watts ? fmt::format("{}-{} W", *cap.min_watts, *cap.max_watts)
                                        : std::string(kUnknown);
}

/// Each line of it in one style, after the host's name.
std::string host_note(const HostReport& report, std::string_view mark, const std::string& sentence, Style style,
                      const Output& output) {
  std::string text;
  const auto wrapped =
      wrap(fmt::format("{}{}{}{}", mark, report.host, report.host.empty() ? "" : ": ", sentence), output.columns());
  for (const auto line : split(wrapped, '\n')) text += output.paint(line, style) + "\n";
  return text;
}

std::string tuning_table(const std::vector<HostReport>& reports, const Output& output) {
  Table table({{"HOST"}, {"GPU"}, {"TUNING"}});
  for (const HostReport& report : reports) {
    for (const TuningStatus& tuning : report.tuning)
      table.add({report.host, {gpu_index(report.gpus, tuning.gpu), Style::bold}, tuning_cell(tuning)});
  }
  return table.empty() ? "" : table.fit(output.columns()).render(output.color());
}

Cell work_cell(const Process& process, WallTime now) {
  if (!process.working) return "";
  return *process.working ? Cell("working", Style::good) : Cell(idle_text(process.idle_since, now), Style::dim);
}

std::string processes_table(const std::vector<HostReport>& reports, const Output& output) {
  Table table({{"HOST"}, {"GPU"}, {"PID", Align::right}, {"USER"}, {"VRAM", Align::right}, {"PROCESS"}, {"STATE"}});
  std::string idle_cards;
  for (const HostReport& report : reports) {
    for (const GpuStatus& gpu : report.gpus) {
      for (const Process& process : gpu.processes) {
        table.add({report.host,
                   {std::to_string(gpu.index), Style::bold},
                   std::to_string(process.pid),
                   {process.user},
                   format_bytes(process.memory_bytes()),
                   process.program(),
                   work_cell(process, report.daemon.time)});
      }
      const auto holders = idle_holders(gpu);
      if (holders.empty()) continue;
      const auto sentence = fmt::format("GPU {} is held by {}, but {}", gpu.index, join(holders, ", "),
                                        idle_text(gpu.idle_since, report.daemon.time));
      idle_cards += host_note(report, "", sentence, Style::warning, output);
    }
  }
  return table.empty() ? "" : table.fit(output.columns()).render(output.color()) + idle_cards;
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
    for (const std::string& trouble : host_troubles(report))
      text += host_note(report, "! ", trouble, Style::bad, output);
  }
  return text;
}

std::string restart_view(const std::vector<HostReport>& reports, const Output& output) {
  std::string text;
  for (const HostReport& report : reports) {
    if (report.daemon.restart_needed.empty()) continue;
    const auto sentence = fmt::format("Waiting for a restart: {} (sudo systemctl restart gpuwatt)",
                                      join(report.daemon.restart_needed, ", "));
    text += host_note(report, "", sentence, Style::warning, output);
  }
  return text;
}

std::string total_power_text(const std::vector<HostReport>& reports) {
  const PowerTotal total = total_power(reports);
  return total.cards > 1 ? fmt::format("{:.0f} W in all, from {} cards", total.watts, total.cards) : "";
}

std::string status_view(const std::vector<HostReport>& reports, const Output& output) {
  const bool capped = std::ranges::any_of(
      reports, [](const HostReport& report) { return std::ranges::any_of(report.gpus, is_capped); });
  return paragraphs({readings_table(reports, output), capped ? caps_view(reports, output) : "",
                     tuning_table(reports, output), processes_table(reports, output), restart_view(reports, output),
                     troubles_view(reports, output)});
}

}  // namespace gpuwatt::cli
