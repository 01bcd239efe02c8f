#include <fmt/format.h>

#include <algorithm>

#include "apps/gpuwatt/command_line/options.hpp"
#include "apps/gpuwatt/views/status.hpp"
#include "client/caps.hpp"
#include "client/gpus.hpp"
#include "common/format.hpp"
#include "protocol/wording/caps.hpp"

namespace gpuwatt::cli {
namespace {

constexpr int kHttpAccepted = 202;

Status check_cap_words(const Arguments& arguments) {
  const bool sets = arguments.has("WATTS");
  const bool ends = arguments.has("--for") || arguments.has("--until");
  if (arguments.has("--end") && (sets || arguments.has("--reset")))
    return bad_input("--end goes alone, without a cap or --reset");
  if (sets && arguments.has("--reset")) return bad_input("give a cap or --reset, not both");
  if (arguments.has("--for") && arguments.has("--until")) return bad_input("give --for or --until, not both");
  for (const char* name : {"--for", "--until", "--clamp", "--override-policies"}) {
    if (!sets && arguments.has(name))
      return bad_input(fmt::format("{} needs a cap to set, as in `gpuwatt cap 210`", name));
  }
  if (arguments.has("--override-policies") && !ends)
    return bad_input("--override-policies needs --for or --until: only a temporary cap lifts policies");
  return {};
}

/// Nothing if the command only shows.
Result<std::optional<CapChange>> read_cap_change(const Arguments& arguments) {
  if (auto checked = check_cap_words(arguments); !checked) return checked.error();
  CapChange change{{}, arguments.has("--end"), arguments.has("--dry-run"), arguments.value("--until")};
  if (arguments.has("--end") || arguments.has("--reset")) return std::optional(change);
  if (!arguments.has("WATTS")) {
    if (change.dry_run) return bad_input("--dry-run needs a cap to try, --end or --reset");
    return std::optional<CapChange>();
  }
  const auto watts = parse_cap(*arguments.value("WATTS"), arguments.has("--clamp"));
  if (!watts) return watts.error();
  change.request = {
      .watts = *watts, .override_policies = arguments.has("--override-policies"), .clamp = arguments.has("--clamp")};
  if (arguments.has("--for")) {
    const auto span = arguments.duration("--for");
    if (!span) return span.error();
    change.request->span = *span;
  }
  return std::optional(change);
}

std::string change_text(const PowerCap& old_cap, const CapResult& result, bool dry_run, const Output& output) {
  if (result.error) return output.paint(result.error->reason.sentence(), Style::bad);
  const PowerCap cap = result.power_cap.value_or(PowerCap());
  const std::string same = dry_run || cap_differs(old_cap, cap) ? "" : "; nothing changed";
  if (result.status == kHttpAccepted && !dry_run) {
    return output.paint("saved; it takes effect when the card answers again" + same, Style::warning);
  }
  const auto before = old_cap.last_read_watts;
  const auto after = dry_run && cap.target_watts ? cap.target_watts : cap.last_read_watts;
  std::string text = before && before != after ? format_quantity(before, "W") + " -> " : "";
  const Reason cause = cap.source.policy.empty() ? cap.reason : why::by_policy(cap.source.policy, cap.reason);
  text += output.paint(format_quantity(after, "W"), Style::good) + fmt::format(" ({}){}", cause, same);
  return cap.warning.empty() ? text : text + "\n  " + output.paint(cap.warning.sentence(), Style::warning);
}

std::string changes_view(const std::vector<HostReport>& reports, bool dry_run, const Output& output) {
  std::string text;
  for (const HostReport& report : reports) {
    const auto host = report.host.empty() ? "" : output.paint(report.host, Style::bold) + ": ";
    for (const GpuStatus& gpu : report.gpus) {
      const auto result = std::ranges::find(report.results, gpu.id, &CapResult::gpu);
      if (result == report.results.end()) continue;
      text += fmt::format("{}{}: {}\n", host, gpu_label(gpu), change_text(gpu.power_cap, *result, dry_run, output));
    }
    if (report.error && !report.host.empty()) text += troubles_view({report}, output);
  }
  return dry_run ? text + "This was a dry run: nothing was changed.\n" : text;
}

Result<int> run_cap(const Arguments& arguments) {
  const auto change = read_cap_change(arguments);
  if (!change) return change.error();
  auto hosts = Hosts::open(arguments);
  if (!hosts) return hosts.error();
  auto output = Output::open(arguments);
  if (!output) return output.error();

  const auto wanted = arguments.list("--gpu");
  const auto reports = hosts->ask_each_once([&](const Client& client, HostReport& report) {
    return *change ? change_caps(client, report, wanted, **change) : read_caps(report, wanted);
  });
  const auto failure = hosts->several() ? std::nullopt : reports.front().error;
  if (failure && reports.front().document.is_null()) return *failure;
  const auto text = *change ? changes_view(reports, arguments.has("--dry-run"), *output)
                            : paragraphs({caps_view(reports, *output), troubles_view(reports, *output)});
  const auto written = output->report(hosts->to_json(reports), text);
  if (failure) tell(failure->message());  // The document is the daemon's problem already.
  return finish(written, exit_status(reports));
}

const Registration cap_registration({
    .name = "cap",
    .summary = "Set, show or reset a power cap",
    .description =
        "Sets a cap that stays set: the daemon puts it back after a reboot, a resume or a GPU reset. Without "
        "WATTS it shows the caps and their ranges.\n\nPolicies are ceilings, so one may hold a card below the "
        "cap; the report then says so. Changing needs root, membership of the group gpuwatt, or the token.",
    .options = {positional_option("WATTS", "Whole watts such as 210 or 210W, or min, max or default"),
                gpus_option("needed only where several can be capped"),
                value_option("--for", "DURATION", "Make the cap temporary, such as 30m or 2h"),
                value_option("--until", "TIME", "Or make it end at this time in the daemon's zone, such as 18:00"),
                flag_option("--override-policies",
                            "With --for or --until: lift cap policies meanwhile, but never thermal or budget ones"),
                flag_option("--clamp", "Fit the cap to the card's range instead of refusing it"),
                flag_option("--end", "End the temporary cap alone"),
                flag_option("--reset", "Drop the cap, and any temporary cap or lease"),
                flag_option("--dry-run", "Show which cap would win, and change nothing")},
    .examples = {{"gpuwatt cap 210", "Hold the card at 210 W"},
                 {"gpuwatt cap 230 --until 18:00 --gpu 0,1", "Keep two cards quieter until the evening"},
                 {"gpuwatt cap max --for 2h --override-policies", "Full power for two hours, quiet hours or not"},
                 {"gpuwatt cap 250 --gpu all --clamp --hosts-file boxes.txt", "Cap every card of every box"},
                 {"gpuwatt cap --reset", "Give the card back the cap that it had before"}},
    .run = run_cap,
});

}  // namespace
}  // namespace gpuwatt::cli
