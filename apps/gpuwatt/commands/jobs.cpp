#include <fmt/format.h>

#include <map>

#include "apps/gpuwatt/command_line/hosts.hpp"
#include "apps/gpuwatt/command_line/options.hpp"
#include "apps/gpuwatt/views/list_csv.hpp"
#include "apps/gpuwatt/views/totals.hpp"
#include "client/gpus.hpp"
#include "client/jobs.hpp"
#include "common/format.hpp"
#include "common/text.hpp"

namespace gpuwatt::cli {
namespace {

Cell job_state_cell(const Job& job) {
  if (job.state == JobState::running && job.stalled) return {"stalled", Style::bad};
  if (job.state == JobState::running)
    return job.idle_since ? Cell("idle", Style::warning) : Cell("running", Style::good);
  const auto status = job.exit_status > 0 ? fmt::format(" ({})", *job.exit_status) : "";
  return {fmt::format("{}{}", job.state, status),
          job.state == JobState::finished || job.state == JobState::ended ? Style::plain : Style::warning};
}

std::vector<Cell> job_row(const Job& job, const HostReport& report) {
  const DaemonInfo& daemon = report.daemon;
  std::vector<std::string> indexes;
  for (const auto& id : job.gpus) indexes.push_back(gpu_index(report.gpus, id));
  const auto length = job_length(job, daemon.time);
  return {report.host,
          std::to_string(job.id),
          {format_local_time(job.started), Style::dim},
          std::string(name_of(job.kind)),
          job.name.empty() ? std::string(kUnknown) : job.name,
          {job.user},
          join(indexes, ",") + (job.simulated ? " (simulated)" : ""),
          job_state_cell(job),
          length ? format_duration(std::chrono::round<std::chrono::seconds>(*length)) : std::string(kUnknown),
          (job.energy_joules && (job.estimated || job.unmeasured_seconds > 0) ? "~" : "") + format_figure(job_kwh(job)),
          job.cost ? format_quantity(job.cost, daemon.currency, *job.cost < 0.1 ? 4 : 2) : "",
          format_quantity(job.mean_watts, "W"),
          job.throughput ? fmt::format("{} {}/s", format_figure(job.throughput), job.unit.c_str()) : ""};
}

std::string jobs_view(const std::vector<HostReport>& reports, const Output& output) {
  Table table({{"HOST"},
               {"ID", Align::right},
               {"STARTED", Align::left, 2},
               {"KIND", Align::left, 4},
               {"NAME"},
               {"USER", Align::left, 2},
               {"GPU"},
               {"STATE"},
               {"TIME", Align::right},
               {"kWh", Align::right},
               {"COST", Align::right, 1},
               {"MEAN", Align::right, 3},
               {"THROUGHPUT", Align::left, 1}});
  std::multimap<WallTime, std::vector<Cell>> rows;
  std::string notes;
  for (const HostReport& report : reports) {
    const auto list = decode<JobList>(report.document);
    for (auto job = list.jobs.rbegin(); job != list.jobs.rend(); ++job)
      rows.emplace(job->started, job_row(*job, report));
    if (!list.more || list.jobs.empty()) continue;
    notes += report.host.empty() ? fmt::format("For earlier jobs, add --before {}\n", list.jobs.back().id)
                                 : printable(report.host) + " has earlier jobs, which are not counted: raise --limit\n";
  }
  for (auto& [started, row] : rows) table.add(std::move(row));
  return table.empty() ? "No such jobs.\n" : table.fit(output.columns()).render(output.color()) + notes;
}

Totals job_totals(const std::vector<HostReport>& reports) {
  const JobTotals sum = add_up_jobs(reports);
  std::vector<std::string> parts{counted(sum.jobs, "job", "jobs")};
  if (sum.unmeasured_jobs > 0) parts.back() += fmt::format(" ({} without a figure)", sum.unmeasured_jobs);
  if (sum.kwh) parts.push_back(sum.text());
  return {encode(sum), join(parts, ", ")};
}

void complete_job_row(Json& row, const HostReport& report) {
  const auto job = decode<Job>(row);
  if (const auto length = job_length(job, report.daemon.time)) row["seconds"] = to_seconds(*length);
  row["kwh"] = encode(job_kwh(job));
  if (job.cost) row["currency"] = encode(report.daemon.currency);
}

Result<int> run_jobs(const Arguments& arguments) {
  const auto range = read_range(arguments);
  if (!range) return range.error();
  auto hosts = Hosts::open(arguments);
  if (!hosts) return hosts.error();
  const ListQuery query{.range = *range, .before = arguments.value("--before"), .limit = arguments.value("--limit")};
  if (hosts->clients().size() > 1 && query.before)
    return bad_input("each host numbers its own jobs, so --before needs one host; use --from and --to");
  auto output = Output::open(arguments);
  if (!output) return output.error();
  const auto read = [&](const Client& client, const HostReport& report, const ListQuery& page) {
    return read_jobs(client, report, page, arguments.list("--gpu"));
  };
  if (arguments.has("--csv")) {
    const CsvList list{
        "jobs",
        {"id",         "started",   "ended",       "seconds",    "kind", "name",      "user",
         "gpus",       "state",     "exit_status", "kwh",        "cost", "currency",  "mean_watts",
         "peak_watts", "cap_watts", "work",        "throughput", "unit", "estimated", "unmeasured_seconds",
         "simulated"},
        read,
        complete_job_row};
    return export_list(list, arguments, *hosts, *output);
  }
  const auto reports =
      hosts->ask_each_once([&](const Client& client, const HostReport& report) { return read(client, report, query); });
  return report_totals(*hosts, reports, jobs_view(reports, *output), job_totals(reports), *output);
}

const Registration jobs_registration({
    .name = "jobs",
    .summary = "List the jobs that were measured, and what they used",
    .description = "Lists the latest jobs, oldest first: those of run, sweep and load, and the long runs that the "
                   "daemon observed by itself. A job that has ended is over, but its exit status is not known. ~ marks "
                   "energy that is estimated or has gaps. A range chooses by the time at which a job started.",
    .options = with_range_options(
        {gpus_option("all by default"),
         value_option("--limit", "COUNT", "How many of the latest to show, up to 1000").or_default("30"),
         value_option("--before", "ID", "Only those that came before this job"),
         flag_option("--csv", "Report in CSV; without --limit, all that match")}),
    .examples = {{"gpuwatt jobs --last 7d", "See what this week's jobs used"},
                 {"gpuwatt jobs --from 'last month' --to 'this month' --csv",
                  "Take last month's jobs to a spreadsheet"},
                 {"gpuwatt jobs --from today --hosts-file boxes.txt", "Add up today's jobs on every box"}},
    .run = run_jobs,
});

}  // namespace
}  // namespace gpuwatt::cli
