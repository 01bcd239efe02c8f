#include "apps/gpuwatt/views/status.hpp"

#include <fmt/format.h>

#include <thread>

#include "apps/gpuwatt/command_line/command.hpp"
#include "client/gpus.hpp"
#include "common/environment.hpp"
#include "common/format.hpp"
#include "common/text.hpp"

namespace gpuwatt::cli {
namespace {

constexpr Duration kShortestWatchInterval = 100ms;
/// One silent host must not freeze the screen for long.
constexpr Duration kWatchTimeout = 3s;

std::vector<HostReport> ask_status(Hosts& hosts, const Arguments& arguments) {
  return hosts.ask_each_once([&](const Client& client, HostReport& report) -> Result<Json> {
    if (auto kept = keep_gpus(report.gpus, arguments.list("--gpu")); !kept) return kept.error();
    const auto health = client.health();
    if (!health) return health.error();
    report.problems = health->problems;
    Json document = encode(GpuList{report.gpus, report.collectors});
    document["problems"] = encode(report.problems);
    return document;
  });
}

/// Overwrites the last frame in place. That avoids flicker, and sets no terminal mode that Ctrl-C would have to
/// restore.
std::string redraw_text(std::string_view frame, const Output& output) {
  auto lines = split(frame.substr(0, frame.size() - 1), '\n');
  const std::size_t room = std::max<std::size_t>(output.rows(), 3) - 1;
  const auto more = fmt::format("... and {} more lines", lines.size() - room + 1);
  if (lines.size() > room) {
    lines.resize(room);
    lines.back() = more;
  }
  std::string text = "\x1b[H";
  for (const auto line : lines) text += fmt::format("\x1b[2K{}\n", line);
  return text + "\x1b[J";
}

Status show_frame(Hosts& hosts, const Arguments& arguments, Output& output) {
  const auto reports = ask_status(hosts, arguments);
  if (output.json()) return output.write_json(hosts.to_json(reports), true);
  const auto frame =
      output.paint(format_local_time(Instant::now().wall), Style::dim) + "\n\n" + status_view(reports, output);
  const bool redraws = output.is_terminal() && environment("TERM") != "dumb";
  return output.write(redraws ? redraw_text(frame, output) : frame + "\n");
}

Result<int> watch_status(const Arguments& arguments, Output& output) {
  const auto interval = arguments.duration("--interval");
  if (!interval) return interval.error();
  if (*interval < kShortestWatchInterval) return bad_input("--interval must be 100ms or more");
  auto hosts = Hosts::open(arguments, kWatchTimeout);
  if (!hosts) return hosts.error();
  while (true) {
    const auto next = std::chrono::steady_clock::now() + *interval;
    if (auto shown = show_frame(*hosts, arguments, output); !shown) return shown.error();
    std::this_thread::sleep_until(next);
  }
}

Result<int> run_status(const Arguments& arguments) {
  auto output = Output::open(arguments);
  if (!output) return output.error();
  if (arguments.has("--watch") && arguments.has("--check")) return bad_input("give --watch or --check, not both");
  if (arguments.has("--watch") || arguments.has("--interval")) return watch_status(arguments, *output);
  auto hosts = Hosts::open(arguments);
  if (!hosts) return hosts.error();
  const auto reports = ask_status(*hosts, arguments);
  if (!hosts->several() && reports.front().error) return *reports.front().error;

  int status = exit_status(reports);
  if (status == kExitOk && arguments.has("--check") && !troubles_view(reports, *output).empty()) status = kExitFailed;
  return finish(output->report(hosts->to_json(reports), status_view(reports, *output)), status);
}

const Registration status_registration({
    .name = "status",
    .summary = "Show every card, and why its cap is what it is",
    .description = "Shows each card's readings, the reason for its cap, the processes that hold it, and anything that "
                   "is wrong with the daemon. TEMP is the junction temperature where the card has that sensor. A dash "
                   "stands for a value that is not known, such as the power of a card that is left to sleep.",
    .options = {value_option("--gpu", "GPU", "Show only this card, by index or id"),
                flag_option("--watch", "Keep the report up to date until Ctrl-C; with --json, one line a report"),
                value_option("--interval", "DURATION", "How often to refresh; implies --watch").or_default("1s"),
                flag_option("--check", "Exit with 1 if the daemon reports a problem or sees no GPU")},
    .examples = {{"gpuwatt status --watch", "Watch the cards while a job runs"},
                 {"gpuwatt status --host box1 --host box2", "See two boxes in one table"},
                 {"gpuwatt status --json | jq '.gpus[].sample.power_watts'", "Take figures for a script"}},
    .run = run_status,
});

}  // namespace
}  // namespace gpuwatt::cli
