#include <fmt/format.h>

#include <algorithm>

#include "apps/gpuwatt/command_line/command.hpp"
#include "apps/gpuwatt/views/status.hpp"
#include "client/caps.hpp"
#include "client/gpus.hpp"
#include "common/format.hpp"

namespace gpuwatt::cli {
namespace {

constexpr int kHttpAccepted = 202;

/// Nothing if the command only shows or resets.
Result<std::optional<CapRequest>> read_cap_request(const Arguments& arguments) {
  if (arguments.has("--end") && (arguments.has("WATTS") || arguments.has("--reset")))
    return bad_input("--end goes alone, without a cap or --reset");
  if (!arguments.has("WATTS")) {
    for (const char* name : {"--for", "--clamp", "--override-policies"}) {
      if (arguments.has(name)) return bad_input(fmt::format("{} needs a cap to set, as in `gpuwatt cap 210`", name));
    }
    return std::optional<CapRequest>();
  }
  if (arguments.has("--reset")) return bad_input("give a cap or --reset, not both");
  const auto watts = parse_cap(*arguments.value("WATTS"), arguments.has("--clamp"));
  if (!watts) return watts.error();
  CapRequest request{
      .watts = *watts, .override_policies = arguments.has("--override-policies"), .clamp = arguments.has("--clamp")};
  if (arguments.has("--for")) {
    const auto span = arguments.duration("--for");
    if (!span) return span.error();
    request.span = *span;
  } else if (request.override_policies) {
    return bad_input("--override-policies needs --for: only a temporary cap lifts policies");
  }
  return std::optional(request);
}

std::string change_outcome(const PowerCap& old_cap, const CapResult& result, const Output& output) {
  if (result.error) return output.paint(result.error->reason.sentence(), Style::bad);
  const PowerCap cap = result.power_cap.value_or(PowerCap());
  const std::string same = cap_differs(old_cap, cap) ? "" : "; nothing changed";
  if (result.status == kHttpAccepted) {
    return output.paint("saved; it takes effect when the card answers again" + same, Style::warning);
  }
  const auto before = old_cap.last_read_watts;
  std::string text = before && before != cap.last_read_watts ? format_quantity(before, "W") + " -> " : "";
  text +=
      output.paint(format_quantity(cap.last_read_watts, "W"), Style::good) + fmt::format(" ({}){}", cap.reason, same);
  return cap.warning.empty() ? text : text + "\n  " + output.paint(cap.warning.sentence(), Style::warning);
}

std::string changes_view(const std::vector<HostReport>& reports, const Output& output) {
  std::string text;
  for (const HostReport& report : reports) {
    const auto host = report.host.empty() ? "" : output.paint(report.host, Style::bold) + ": ";
    for (const GpuStatus& gpu : report.gpus) {
      const auto result = std::ranges::find(report.results, gpu.id, &CapResult::gpu);
      if (result == report.results.end()) continue;
      text += fmt::format("{}{}: {}\n", host, gpu_label(gpu), change_outcome(gpu.power_cap, *result, output));
    }
    if (report.error && !report.host.empty()) text += troubles_view({report}, output);
  }
  return text;
}

Result<int> run_cap(const Arguments& arguments) {
  const auto request = read_cap_request(arguments);
  if (!request) return request.error();
  auto hosts = Hosts::open(arguments);
  if (!hosts) return hosts.error();
  auto output = Output::open(arguments);
  if (!output) return output.error();

  const bool changes = arguments.has("WATTS") || arguments.has("--reset") || arguments.has("--end");
  const auto wanted = arguments.list("--gpu");
  const auto reports = hosts->ask_each_once([&](const Client& client, HostReport& report) {
    return changes ? change_caps(client, report, wanted, {*request, arguments.has("--end")})
                   : read_caps(report, wanted);
  });
  const auto failure = hosts->several() ? std::nullopt : reports.front().error;
  if (failure && reports.front().document.is_null()) return *failure;
  const auto text = changes ? changes_view(reports, *output)
                            : paragraphs({caps_view(reports, *output), troubles_view(reports, *output)});
  const auto written = output->report(hosts->to_json(reports), text);
  if (failure) return *failure;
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
                value_option("--gpu", "GPU",
                             "The card, by index or id, or all; needed only where several can be capped"),
                value_option("--for", "DURATION", "Make the cap temporary, such as 30m or 2h"),
                flag_option("--override-policies",
                            "With --for: lift cap policies meanwhile, but never thermal or budget ones"),
                flag_option("--clamp", "Fit the cap to the card's range instead of refusing it"),
                flag_option("--end", "End the temporary cap alone"),
                flag_option("--reset", "Drop the cap, and any temporary cap or lease")},
    .examples = {{"gpuwatt cap 210", "Hold the card at 210 W"},
                 {"gpuwatt cap max --for 2h --override-policies", "Full power for two hours, quiet hours or not"},
                 {"gpuwatt cap 250 --gpu all --clamp --hosts-file boxes.txt", "Cap every card of every box"},
                 {"gpuwatt cap --reset", "Give the card back the cap that it had before"}},
    .run = run_cap,
});

}  // namespace
}  // namespace gpuwatt::cli
