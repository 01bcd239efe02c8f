#include "apps/gpuwatt/views/top.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "apps/gpuwatt/views/cards.hpp"
#include "apps/gpuwatt/views/status.hpp"
#include "client/energy_sums.hpp"
#include "client/jobs.hpp"
#include "client/status.hpp"
#include "common/format.hpp"
#include "common/text.hpp"

namespace gpuwatt::cli {
namespace {

using Lines = std::vector<std::string>;

constexpr std::size_t kLabelColumns = 8;
constexpr std::size_t kMaxChartRows = 8;
constexpr std::size_t kMaxListedHolders = 6;
constexpr double kNotableGapSeconds = 60;
constexpr double kOverCapRatio = 1.05;

struct ChartColumn {
  std::optional<double> watts;
  std::optional<double> cap_watts;
};

/// The latest `count`, with blanks in front if there are fewer.
std::vector<ChartColumn> chart_columns(SeriesReply series, std::size_t count) {
  const auto& power = series.series["power_watts"].avg;
  auto& caps = series.series["power_cap_watts"].avg;
  caps.resize(power.size());
  std::vector<ChartColumn> columns(count);
  for (std::size_t i = 0; i < power.size(); ++i) columns.push_back({power[i], caps[i]});
  if (!power.empty() && !power.back()) columns.pop_back();  // It has only just begun.
  columns.erase(columns.begin(), columns.end() - static_cast<std::ptrdiff_t>(count));
  return columns;
}

/// The part of a column that lies in one row, which spans `row_watts` from `low_watts` up.
Cell chart_cell(const ChartColumn& column, double low_watts, double row_watts) {
  static constexpr std::array kEighths = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const double least = column.watts && low_watts == 0 ? 1 : 0;  // Only what is unknown is blank.
  const double eighths = std::clamp(std::round(8 * (column.watts.value_or(0) - low_watts) / row_watts), least, 8.0);
  const double cap_place = (column.cap_watts.value_or(0) - low_watts) / row_watts;
  if (eighths == 0) return {cap_place > 1e-6 && cap_place <= 1 + 1e-6 ? "╌" : " ", Style::warning};
  const bool over = column.cap_watts && column.watts > *column.cap_watts * kOverCapRatio;
  return {kEighths.at(static_cast<std::size_t>(eighths)), over ? Style::bad : Style::accent};
}

/// Bars of power from 0 W up, under a dashed line at the cap. Nothing if no power is known.
Lines power_chart(const SeriesReply& series, std::size_t width, std::size_t rows, const Output& output) {
  const auto columns = chart_columns(series, std::max(width, kLabelColumns + 1) - kLabelColumns);
  if (std::ranges::none_of(columns, [](const ChartColumn& column) { return column.watts.has_value(); })) return {};
  double top_watts = 1;
  for (const auto& [watts, cap] : columns) top_watts = std::max({top_watts, watts.value_or(0), cap.value_or(0)});
  const double row_watts = top_watts / static_cast<double>(rows);
  Lines lines;
  for (std::size_t row = rows; row-- > 0;) {
    const auto label = row + 1 == rows || row == 0 ? format_quantity(row + 1 == rows ? top_watts : 0, "W") : "";
    std::string line = output.paint(fmt::format("{:>6} │", label), Style::dim);
    Cell run("");
    for (const ChartColumn& column : columns) {
      const Cell cell = chart_cell(column, row_watts * static_cast<double>(row), row_watts);
      if (cell.style != run.style) line += output.paint(std::exchange(run.text, ""), run.style);
      run = {run.text + cell.text, cell.style};
    }
    lines.push_back(line + output.paint(run.text, run.style));
  }
  return lines;
}

/// The cells that have text, with gaps between them.
std::string cells_line(const std::vector<Cell>& cells, const Output& output) {
  Lines parts;
  for (const Cell& cell : cells) {
    if (!cell.text.empty()) parts.push_back(output.paint(cell.text, cell.style));
  }
  return join(parts, "  ");
}

std::string card_heading(const GpuStatus& gpu, const HostReport& report, std::size_t columns, const Output& output) {
  std::vector<Cell> cells = {{report.host, Style::bold},
                             {fmt::format("GPU {}", gpu.index), Style::bold},
                             gpu_name(gpu, columns),
                             state_cell(gpu)};
  const auto cap = gpu.power_cap.watts ? " of " + format_quantity(gpu.power_cap.watts, "W") : "";
  if (gpu.sample.power_watts) cells.emplace_back(format_quantity(gpu.sample.power_watts, "W") + cap, Style::bold);
  for (const Cell& cell :
       {temperature_cell(gpu), vram_cell(gpu.sample), reading_cell(gpu.sample.busy_percent, "% busy"),
        reading_cell(gpu.sample.core_clock_mhz, "MHz"), reading_cell(gpu.sample.fan_rpm, "rpm")}) {
    if (cell.text != kUnknown && display_width(cells_line(cells, output)) + 2 + display_width(cell.text) <= columns)
      cells.push_back(cell);
  }
  return cells_line(cells, output);
}

/// Cut short, so that what follows it on the line still shows.
std::string short_name(const std::string& name) {
  constexpr std::size_t kNameColumns = 32;
  return clip(printable(name), kNameColumns);
}

std::vector<Cell> job_cells(const Job& job, WallTime now) {
  const auto length = job_length(job, now);
  return {{job.name.empty() ? fmt::format("job {}", job.id) : short_name(job.name), Style::bold},
          job.throughput ? fmt::format("{} {}/s", format_figure(job.throughput), job.unit.c_str()) : "",
          {job.stalled ? "stalled" : "", Style::bad},
          length ? "for " + format_elapsed(*length) : "",
          job.energy_joules ? format_figure(job_kwh(job)) + " kWh" : ""};
}

/// The lines under a card's chart.
Lines card_details(const GpuStatus& gpu, const HostReport& report, const JobList& running, std::size_t columns,
                   const Output& output) {
  Lines lines;
  const auto add = [&](std::string_view label, const std::vector<Cell>& cells) {
    lines.push_back(output.paint(fmt::format("{:>6}  ", label), Style::dim) + cells_line(cells, output));
  };
  const auto add_sentence = [&](std::string_view label, const Cell& cell) {
    const auto wrapped = wrap(cell.text, std::max(columns, 4 * kLabelColumns) - kLabelColumns);
    for (const auto line : split(wrapped, '\n')) add(std::exchange(label, ""), {{std::string(line), cell.style}});
  };
  const Cell why = cap_reason(gpu);
  const auto says_why = [&](const TuningStatus& each) {
    return each.gpu == gpu.id && each.reason.sentence() == why.text;
  };
  if (is_capped(gpu) && std::ranges::none_of(report.tuning, says_why))
    add_sentence("cap", {gpu.power_cap.source.text() + ": " + why.text, why.style});
  for (const TuningStatus& tuning : report.tuning) {
    if (tuning.gpu == gpu.id) add_sentence("tuning", tuning_cell(tuning));
  }
  for (const Job& job : running.jobs) {
    if (std::ranges::count(job.gpus, gpu.id) > 0) add("job", job_cells(job, report.daemon.time));
  }
  auto holders = gpu.processes;
  std::ranges::stable_sort(holders, std::greater(),
                           [](const Process& each) { return std::pair(each.working == true, each.memory_bytes()); });
  const std::size_t listed = std::min(holders.size(), kMaxListedHolders);
  for (const Process& holder : std::span(holders).first(listed)) {
    const bool works = holder.working == true;
    add(works ? "works" : "holds",
        {{short_name(holder_label(holder)), works ? Style::good : Style::plain},
         holder.memory_bytes() ? format_bytes(holder.memory_bytes()) : "",
         {holder.working == false ? idle_text(holder.idle_since, report.daemon.time) : "", Style::dim},
         {holder.working ? "" : "may be working", Style::dim}});
  }
  if (listed < holders.size()) add("", {{fmt::format("and {} more", holders.size() - listed), Style::dim}});
  return lines;
}

std::string today_text(const std::vector<HostReport>& reports, const std::vector<Activity>& activities) {
  EnergySum sum;
  bool whole = true;
  for (std::size_t i = 0; i < reports.size(); ++i) {
    const auto& today = activities[i].today;
    if (today) sum.add(today->total_kwh, today->total_cost, today->currency, reports[i].daemon.demo);
    whole = whole && today && today->gaps.unmeasured_seconds < kNotableGapSeconds;
  }
  return sum.kwh ? fmt::format("today {}{}", whole ? "" : "at least ", sum.text()) : "";
}

}  // namespace

std::vector<std::string> top_view(const std::vector<HostReport>& reports, std::size_t columns, std::size_t rows,
                                  const Output& output) {
  struct CardBlock {
    std::string heading;
    const SeriesReply& series;
    Lines details;
  };
  std::vector<Activity> activities;
  activities.reserve(reports.size());
  std::vector<CardBlock> cards;
  std::size_t used = 0;
  for (const HostReport& report : reports) {
    Activity& activity = activities.emplace_back(decode<Activity>(report.document));
    if (report.error) continue;
    for (const GpuStatus& gpu : report.gpus) {
      cards.push_back({card_heading(gpu, report, columns, output), activity.series[gpu.id],
                       card_details(gpu, report, activity.running, columns, output)});
      used += 2 + cards.back().details.size();
    }
  }
  Lines lines = {cells_line({{reports.front().host.empty() ? reports.front().daemon.hostname : "", Style::bold},
                             total_power_text(reports),
                             today_text(reports, activities)},
                            output)};
  const std::string notes = troubles_view(reports, output) + restart_view(reports, output);
  for (const auto line : split(notes, '\n')) {
    if (!line.empty()) lines.emplace_back(line);
  }
  const std::size_t room = rows - std::min(rows, used + lines.size());
  for (const CardBlock& card : cards) {
    const auto chart_rows = std::clamp<std::size_t>(room / cards.size(), 1, kMaxChartRows);
    lines.insert(lines.end(), {"", card.heading});
    std::ranges::move(power_chart(card.series, columns, chart_rows, output), std::back_inserter(lines));
    lines.insert(lines.end(), card.details.begin(), card.details.end());
  }
  return lines;
}

}  // namespace gpuwatt::cli
