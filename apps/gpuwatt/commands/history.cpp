#include <fmt/format.h>

#include <algorithm>

#include "apps/gpuwatt/command_line/hosts.hpp"
#include "apps/gpuwatt/command_line/options.hpp"
#include "apps/gpuwatt/views/series.hpp"
#include "client/gpus.hpp"
#include "common/csv.hpp"
#include "common/format.hpp"
#include "common/text.hpp"

namespace gpuwatt::cli {
namespace {

Result<std::string> wanted_metrics(const Arguments& arguments, const GpuStatus& gpu) {
  auto names = arguments.list("--metrics");
  if (names.empty()) {
    const bool has_junction = std::ranges::count(gpu.sensors, ThermalSensor::junction) > 0;
    names = {"power", "cap", "busy", has_junction ? "junction" : "edge", "vram"};
  }
  for (std::string& name : names) {
    const auto metric = find_metric(name);
    if (!metric) return metric.error();
    name = *metric;
  }
  return join(names, ",");
}

/// The rows of several cards go under one heading, with the card's id in front.
Result<std::string> history_csv(const Client& client, const GpuStatus& gpu, const MetricsQuery& query, bool several,
                                bool first) {
  auto csv = client.series_csv(gpu.id, query);
  if (!csv || !several) return csv;
  const auto lines = split(trim(*csv), '\n');
  std::string text = first ? fmt::format("gpu,{}\n", lines.front()) : "";
  for (const std::string_view line : std::span(lines).subspan(1))
    text += fmt::format("{},{}\n", csv_text(gpu.id), line);
  return text;
}

Result<std::string> history_json(const Client& client, const GpuStatus& gpu, const MetricsQuery& query) {
  const auto series = client.series(gpu.id, query);
  return series ? Result(dump_json(series->json)) : series.error();
}

/// The charts come from fine buckets, and the table from a second query, so that the daemon weighs each row's mean.
Result<std::string> history_view(const Client& client, const GpuStatus& gpu, MetricsQuery query, const Output& output) {
  const auto fine = client.series(gpu.id, {query.range, query.metrics});
  if (!fine) return fine.error();
  const Duration span = series_span(*fine);
  if (!query.step) query.step = format_duration(table_step(span));
  const auto coarse = client.series(gpu.id, query);
  if (!coarse) return coarse.error();
  const auto table = series_table(*coarse, output);
  if (table.empty() || span <= 0ms) return gpu_label(gpu) + " has no such history in that range.\n";
  const WallTime start(from_seconds(fine->time.front()));
  const auto heading =
      fmt::format("{}\n{}\n", output.paint(gpu_label(gpu), Style::bold),
                  output.paint(format_local_time(start) + " to " + format_local_time(start + span), Style::dim));
  return paragraphs({heading, series_summary(*fine, output), table});
}

Result<std::string> history_of(const Client& client, std::span<const GpuStatus> gpus, const Arguments& arguments,
                               const Output& output) {
  const auto range = read_range(arguments);
  if (!range) return range.error();
  const bool csv = arguments.has("--csv");
  std::vector<std::string> parts;
  for (const GpuStatus& gpu : gpus) {
    // One sheet has one set of columns.
    const auto metrics = wanted_metrics(arguments, csv ? gpus.front() : gpu);
    if (!metrics) return metrics.error();
    const MetricsQuery query{*range, *metrics, arguments.value("--step")};
    auto part = csv ? history_csv(client, gpu, query, gpus.size() > 1, parts.empty())
                    : (output.json() ? history_json(client, gpu, query) : history_view(client, gpu, query, output));
    if (!part) return part;
    parts.push_back(*std::move(part));
  }
  if (!output.json()) return join(parts, csv ? "" : "\n");
  return parts.size() == 1 ? parts.front() + "\n" : fmt::format("{{\"gpus\":[{}]}}\n", join(parts, ","));
}

Result<int> run_history(const Arguments& arguments) {
  if (arguments.has("--csv") && arguments.has("--json")) return bad_input("give --csv or --json, not both");
  const auto client = open_client(arguments);
  if (!client) return client.error();
  auto output = Output::open(arguments);
  if (!output) return output.error();
  const auto listing = client->gpus();
  if (!listing) return listing.error();
  const auto gpus = select_gpus(listing->gpus, arguments.list("--gpu"));
  if (!gpus) return gpus.error();
  const auto text = history_of(*client, *gpus, arguments, *output);
  return text ? finish(output->write(*text)) : text.error();
}

const Registration history_registration({
    .name = "history",
    .summary = "Show a card's past readings, or export them",
    .description = "Charts each metric over the range, by default the last hour, and lists its means. Times that were "
                   "not measured are left blank.\n\nThe metrics are " +
                   metric_short_names() + ". The API's names work too.",
    .options =
        with_range_options({gpus_option(), repeated_option("--metrics", "NAMES", "The metrics, with commas between"),
                            value_option("--step", "DURATION", "The span of each row; the daemon may round it up"),
                            flag_option("--csv", "Report in CSV, with each row's mean, minimum and maximum")}),
    .examples = {{"gpuwatt history --last 12h", "See how the night went"},
                 {"gpuwatt history --metrics junction,fan --from today --step 15m",
                  "Follow heat and noise through the day"},
                 {"gpuwatt history --last 7d --step 5m --csv --output week.csv", "Export a week"}},
    .run = run_history,
});

}  // namespace
}  // namespace gpuwatt::cli
