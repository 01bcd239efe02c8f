#include "apps/gpuwatt/views/series.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "apps/gpuwatt/views/chart.hpp"
#include "common/format.hpp"
#include "common/text.hpp"
#include "protocol/sensors.hpp"

namespace gpuwatt::cli {
namespace {

struct SeriesMetric : Sensor::Display {
  std::string_view name;  ///< In the API.

  std::string format(std::optional<double> value) const {
    return format_quantity(value ? std::optional(*value / divisor) : std::nullopt, unit, decimals);
  }
};

/// The setpoints, the sensors that have a history, and the energy, in the order in which they are shown.
const std::vector<SeriesMetric>& series_metrics() {
  static const auto metrics = [] {
    std::vector<SeriesMetric> all = {{{"cap", "W"}, "power_cap_watts"},
                                     {{"clock-limit", "MHz"}, "clock_limit_mhz"},
                                     {{"clock-target", "W"}, "clock_target_watts"}};
    for (const Sensor& sensor : kSensors) {
      if (!sensor.column.name.empty()) all.push_back({sensor.display, sensor.name});
    }
    all.push_back({{"energy", "J"}, "energy_joules"});
    constexpr std::array kShownFirst = {"power", "cap", "busy", "junction", "edge", "memory-temp", "vram"};
    std::ranges::stable_sort(all, {}, [&](const SeriesMetric& metric) {
      return std::find(kShownFirst.begin(), kShownFirst.end(), metric.label);
    });
    return all;
  }();
  return metrics;
}

std::vector<double> known_values(const std::vector<std::optional<double>>& values) {
  std::vector<double> known;
  for (const auto& value : values) {
    if (value) known.push_back(*value);
  }
  return known;
}

/// The metrics that have any value.
std::vector<std::pair<SeriesMetric, SeriesValues>> measured_series(const SeriesReply& reply) {
  std::vector<std::pair<SeriesMetric, SeriesValues>> measured;
  for (const SeriesMetric& metric : series_metrics()) {
    const auto found = reply.series.find(std::string(metric.name));
    if (found == reply.series.end()) continue;
    SeriesValues values = found->second;
    values.avg.resize(reply.time.size());
    if (!known_values(values.avg).empty()) measured.emplace_back(metric, std::move(values));
  }
  return measured;
}

}  // namespace

Result<std::string> find_metric(std::string_view name) {
  std::vector<std::string_view> names;
  for (const SeriesMetric& metric : series_metrics()) {
    if (name == metric.name || name == metric.label) return std::string(metric.name);
    names.push_back(metric.label);
  }
  return bad_input(fmt::format("{} is not a metric; {}", quote(name), suggest(name, names)));
}

std::string metric_short_names() {
  std::vector<std::string> names;
  names.reserve(series_metrics().size());
  for (const SeriesMetric& metric : series_metrics()) names.emplace_back(metric.label);
  return join(names, ", ");
}

Duration series_span(const SeriesReply& series) {
  return from_seconds(series.step_seconds * static_cast<double>(series.time.size()));
}

Duration table_step(Duration span) {
  constexpr int kMaxRows = 16;
  static constexpr std::array<Duration, 16> kSteps = {1s,    5s, 10s, 30s, 1min, 2min, 5min, 10min,
                                                      30min, 1h, 2h,  6h,  12h,  24h,  48h,  7 * 24h};
  for (const Duration step : kSteps) {
    if (span <= step * kMaxRows) return step;
  }
  return 30 * 24h;
}

std::string series_summary(const SeriesReply& series, const Output& output) {
  constexpr std::size_t kFigureColumns = 44;
  const std::size_t chart_columns =
      std::clamp<std::size_t>(output.columns(), kFigureColumns + 10, kFigureColumns + 60) - kFigureColumns;
  Table table({{""}, {"MIN", Align::right}, {"MEAN", Align::right}, {"MAX", Align::right}, {""}});
  for (const auto& [metric, values] : measured_series(series)) {
    if (metric.unit == "J") continue;  // A bucket's energy is a sum, which depends on the step.
    const auto means = known_values(values.avg);
    double least = means.front();
    double greatest = means.front();
    for (const double value : known_values(values.min)) least = std::min(least, value);
    for (const double value : known_values(values.max)) greatest = std::max(greatest, value);
    const double mean = std::accumulate(means.begin(), means.end(), 0.0) / static_cast<double>(means.size());
    // Charts start at zero, or noise would look like change. A temperature has no such zero.
    const double base = metric.unit == "°C" ? std::min(least, 20.0) : 0;
    table.add({{std::string(metric.label), Style::bold},
               metric.format(least),
               metric.format(mean),
               metric.format(greatest),
               {sparkline(values.max, base, greatest, chart_columns), Style::accent}});
  }
  return table.empty() ? "" : table.render(output.color());
}

std::string series_table(const SeriesReply& series, const Output& output) {
  const auto metrics = measured_series(series);
  std::vector<TableColumn> columns = {{"TIME"}};
  for (const auto& [metric, values] : metrics) {
    std::string title(metric.label);
    std::ranges::transform(title, title.begin(), [](unsigned char c) { return std::toupper(c); });
    columns.push_back({title, Align::right});
  }
  Table table(columns);
  bool in_gap = true;
  for (std::size_t i = 0; i < series.time.size(); ++i) {
    const bool gap =
        std::ranges::none_of(metrics, [&](const auto& metric) { return metric.second.avg[i].has_value(); });
    if (std::exchange(in_gap, gap) && gap) continue;
    std::vector<Cell> row = {
        {format_local_time(WallTime(from_seconds(series.time[i]))), gap ? Style::dim : Style::plain}};
    for (const auto& [metric, values] : metrics) row.emplace_back(metric.format(values.avg[i]));
    table.add(std::move(row));
  }
  return table.empty() ? "" : table.render(output.color());
}

}  // namespace gpuwatt::cli
