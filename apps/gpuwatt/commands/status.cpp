#include "apps/gpuwatt/views/status.hpp"

#include "apps/gpuwatt/command_line/options.hpp"
#include "apps/gpuwatt/command_line/watch.hpp"
#include "client/status.hpp"

namespace gpuwatt::cli {
namespace {

Result<int> run_status(const Arguments& arguments) {
  if (arguments.has("--watch") && arguments.has("--check")) return bad_input("give --watch or --check, not both");
  if (arguments.has("--watch") || arguments.has("--interval")) return watch(arguments);
  auto hosts = Hosts::open(arguments);
  if (!hosts) return hosts.error();
  auto output = Output::open(arguments);
  if (!output) return output.error();
  const auto reports = hosts->ask_each_once(
      [&](const Client& client, HostReport& report) { return read_status(client, report, arguments.list("--gpu")); });
  if (!hosts->several() && reports.front().error) return *reports.front().error;

  int status = exit_status(reports);
  if (status == kExitOk && arguments.has("--check") && !troubles_view(reports, *output).empty()) status = kExitFailed;
  return finish(output->report(hosts->to_json(reports), status_view(reports, *output)), status);
}

const Registration status_registration({
    .name = "status",
    .summary = "Show every card, who works on it, and why its cap is what it is",
    .description = "Shows each card's readings, the reason for its cap, who works on it and who only holds it, and "
                   "anything that is wrong with the daemon. TEMP is the junction temperature where the card has that "
                   "sensor. A dash stands for a value that is not known, such as the power of a card that is left to "
                   "sleep.",
    .options = {gpus_option("all by default"),
                flag_option("--watch", "The same as `gpuwatt top`; --interval implies it"), interval_option(),
                flag_option("--check", "Exit with 1 if the daemon reports a problem or sees no GPU")},
    .examples = {{"gpuwatt status --watch", "Watch the cards while a job runs"},
                 {"gpuwatt status --host box1 --host box2", "See two boxes in one table"},
                 {"gpuwatt status --json | jq '.gpus[].sample.power_watts'", "Take figures for a script"}},
    .run = run_status,
});

const Registration top_registration({
    .name = "top",
    .summary = "Watch the cards live",
    .description = "Shows each card's recent power under a dashed line at its cap, who works and who only holds the "
                   "card, the job's speed, what tuning does, and today's energy and cost. q quits, and the arrow keys "
                   "scroll.\n\nTo a pipe or a file it prints one status after another; with --json, one a line.",
    .options = {gpus_option("all by default"), interval_option()},
    .examples = {{"gpuwatt top", "Watch the cards while a job runs"},
                 {"gpuwatt top --hosts-file boxes.txt --interval 5s", "Watch every box"}},
    .run = watch,
});

}  // namespace
}  // namespace gpuwatt::cli
