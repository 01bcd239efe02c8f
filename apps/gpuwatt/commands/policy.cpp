#include <fmt/format.h>

#include <algorithm>

#include "apps/gpuwatt/command_line/hosts.hpp"
#include "apps/gpuwatt/command_line/options.hpp"
#include "apps/gpuwatt/command_line/policy_types.hpp"
#include "apps/gpuwatt/views/policies.hpp"
#include "apps/gpuwatt/views/totals.hpp"
#include "client/policies.hpp"
#include "common/format.hpp"
#include "common/text.hpp"

namespace gpuwatt::cli {
namespace {

std::vector<Option> policy_options() {
  std::vector<Option> options = {positional_option("ACTION", "What to do")
                                     .one_of({"list", "show", "set", "enable", "disable", "delete"})
                                     .or_default("list"),
                                 positional_option("NAME", "The policy's name, which you choose")};
  for (const auto& syntax : policy_syntaxes())
    options.insert(options.end(), syntax.options.begin(), syntax.options.end());
  options.insert(
      options.end(),
      {value_option("--months", "MONTHS", "Only in these months, such as jun-sep or dec,jan"),
       value_option("--days", "DAYS", "Only on these days, such as mon-fri, sat,sun or weekdays"),
       value_option("--from", "HH:MM", "Only from this time of day"),
       value_option("--to", "HH:MM", "Only until this time of day, which may be past midnight"),
       value_option("--zone", "ZONE", "The time zone, such as Europe/Berlin, if not the daemon's"),
       repeated_option("--process", "GLOB",
                       "Only while a program or script of this name holds the card; give it again for others"),
       value_option("--user", "USER", "Only while a process of this user holds the card"),
       flag_option("--working", "With --process or --user: only while that holder works, not while it rests"),
       value_option("--price-above", "PRICE", "Only while a kWh costs more than this"),
       value_option("--for", "DURATION", "Remove the policy after this long, such as 8h"),
       value_option("--file", "FILE", "Take the policy from a JSON file, or from standard input for -"),
       gpus_option("all by default"),
       flag_option("--split", "With a budget and several hosts: divide the watts among them"),
       flag_option("--dry-run", "Show what the policy would do now, and change nothing"),
       flag_option("--if-exists", "With delete: succeed also where there is no such policy")});
  return options;
}

/// An option that is ignored would mislead: `delete --dry-run` must not delete.
Status check_policy_words(const Arguments& arguments, const std::string& action) {
  if (action == "list" && arguments.has("NAME")) return bad_input("list takes no name; try `gpuwatt policy show NAME`");
  if (action != "list" && arguments.value("NAME").value_or("").empty()) {
    return bad_input(fmt::format("name the policy, as in `gpuwatt policy {} office`", action));
  }
  for (const Option& option : policy_options()) {
    const char* const owner = option.name == "--if-exists" ? "delete" : "set";
    if (action != owner && option.name.starts_with("--") && arguments.has(option.name)) {
      return bad_input(fmt::format("{} goes with `gpuwatt policy {} NAME`", option.name, owner));
    }
  }
  return {};
}

Result<Json> read_policy_file(const std::string& path) {
  const auto text = read_file(path == "-" ? "/dev/stdin" : path);
  if (!text) return text.error();
  auto policy = gpuwatt::parse_json(*text);
  if (policy && policy->is_object()) {
    policy->erase("changed");  // As in the output of `policy set --json`.
    return policy;
  }
  return bad_input(
      fmt::format("{} does not hold a JSON object{}", quote(path), policy ? "" : "; " + policy.error().message()));
}

/// A policy's type and its own keys, or all that is in its file.
Result<Json> read_rule(const Arguments& arguments) {
  std::vector<std::string> choices;
  std::vector<const PolicySyntax*> chosen;
  for (const PolicySyntax& syntax : policy_syntaxes()) {
    choices.push_back(syntax.options.front().name);
    if (arguments.has(choices.back())) chosen.push_back(&syntax);
  }
  if (chosen.size() != (arguments.has("--file") ? 0 : 1)) {
    return bad_input(fmt::format("a policy needs exactly one of {} and --file", join(choices, ", ")));
  }
  for (const PolicySyntax& syntax : policy_syntaxes()) {
    const std::string& choice = syntax.options.front().name;
    for (const Option& option : syntax.options) {
      if (arguments.has(option.name) && !arguments.has(choice)) return bad_input(option.name + " goes with " + choice);
    }
  }
  if (chosen.empty()) return read_policy_file(*arguments.value("--file"));
  auto policy = chosen.front()->read(arguments);
  if (!policy) return policy.error();
  Json rule = encode(*policy);
  rule["type"] = chosen.front()->type;
  return rule;
}

/// The body of `gpuwatt policy set`, but for --gpu. Options win over a file's keys.
Result<Json> read_policy(const Arguments& arguments) {
  auto policy = read_rule(arguments);
  if (!policy) return policy;
  When when;
  when.months = arguments.value("--months");
  when.days = arguments.value("--days");
  when.from = arguments.value("--from");
  when.to = arguments.value("--to");
  when.zone = arguments.value("--zone");
  when.user = arguments.value("--user");
  if (arguments.has("--working")) when.working = true;
  if (arguments.has("--price-above")) {
    const auto price = arguments.number("--price-above");
    if (!price) return price.error();
    when.price_above = *price;
  }
  if (const Json given = encode(when); !given.empty()) policy->merge_patch({{"when", given}});
  if (const auto names = arguments.values("--process"); !names.empty())
    policy->merge_patch({{"when", {{"process", names.size() == 1 ? Json(names.front()) : Json(names)}}}});
  if (const auto span = arguments.value("--for")) (*policy)["for"] = *span;
  return policy;
}

/// Does what the command line asks on one host, and gives the document.
Result<Json> act_on_policy(const Client& client, const HostReport& report, const Arguments& arguments,
                           const PolicyDraft& draft) {
  const std::string action = *arguments.value("ACTION");
  if (action == "list") return json_of(client.policies());
  if (action == "show") return json_of(client.policy(draft.name));
  if (action == "set") return set_policy(client, report, draft);
  if (action != "delete") return enable_policy(client, draft.name, action == "enable");
  const auto removed = client.delete_policy(draft.name);
  if (!removed && !(removed.error().fault == Fault::not_found && arguments.has("--if-exists"))) return removed.error();
  return Json{{"deleted", draft.name}, {"changed", static_cast<bool>(removed)}};
}

/// One policy on one host in full, and what became of it.
std::string policy_text(const HostReport& report, bool dry_run, const Output& output) {
  if (report.error) return "";
  const auto host = report.host.empty() ? "" : output.paint(report.host, Style::bold) + ":";
  if (const auto name = decode<std::string>(report.document.value("deleted", Json())); !name.empty()) {
    return fmt::format("{}{} policy {}.\n", host.empty() ? "" : host + " ",
                       report.changed() ? "Deleted the" : "Nothing changed: there is no",
                       output.paint(name, Style::bold));
  }
  std::string note;
  if (report.document.contains("changed") && !report.changed()) note = "Nothing changed: the policy is so already.\n";
  if (dry_run)
    note =
        fmt::format("This was a dry run: nothing was saved{}.\n", note.empty() ? "" : ", and the policy is so already");
  const auto policy = policy_view(decode<PolicyReply>(report.document), report.gpus, output);
  return paragraphs({(host.empty() ? "" : host + "\n") + policy, note});
}

/// A budget on several hosts looks like a limit for all of them, so this says what it comes to.
void add_budget_sums(Totals& totals, const std::vector<HostReport>& reports, bool advises_split) {
  for (const auto& [name, sum] : budget_sums(reports)) {
    totals.figures["budget_watts"][name] = sum.watts;
    if (sum.hosts < 2) continue;
    const auto each = sum.watts_on_each ? fmt::format("{} W on each, ", *sum.watts_on_each) : "";
    totals.text += fmt::format("; {} allows {}{} W together", printable(name), each, sum.watts);
    if (advises_split) totals.text += " (--split divides the watts instead)";
  }
}

Totals policy_totals(const std::vector<HostReport>& reports, const std::string& action, bool dry_run) {
  std::size_t policies = 0;
  for (const HostReport& report : reports) policies += policies_of(report).size();
  if (action == "list" || action == "show") return {{{"policies", policies}}, counted(policies, "policy", "policies")};
  const auto changed = std::ranges::count_if(reports, &HostReport::changed);
  return {
      {{"changed", changed}},
      fmt::format("{} {}", changed == 0 ? "nothing" : std::to_string(changed), dry_run ? "would change" : "changed")};
}

Result<int> run_policy(const Arguments& arguments) {
  const std::string action = *arguments.value("ACTION");
  if (auto checked = check_policy_words(arguments, action); !checked) return checked.error();
  const auto request = action == "set" ? read_policy(arguments) : Json();
  if (!request) return request.error();
  auto hosts = Hosts::open(arguments);
  if (!hosts) return hosts.error();
  auto output = Output::open(arguments);
  if (!output) return output.error();

  const bool split = arguments.has("--split");
  const PolicyDraft draft{arguments.value("NAME").value_or(""), *request, arguments.list("--gpu"),
                          arguments.has("--dry-run")};
  const auto act = [&](const Client& client, const HostReport& report) {
    return act_on_policy(client, report, arguments, draft);
  };
  const auto reports = split ? split_budget(*hosts, draft) : hosts->ask_each_once(act);
  if (!reports) return reports.error();
  if (split && hosts->several() && !missing_hosts(*reports).empty())
    tell(
        "the split is not complete, and the sum is within the old total or the new one. Repeat the command to finish "
        "it");
  const bool brief = action == "list" || (hosts->several() && !draft.dry_run && action != "show" && action != "delete");
  std::vector<std::string> blocks;
  blocks.reserve(reports->size());
  for (const HostReport& report : *reports) blocks.push_back(policy_text(report, draft.dry_run, *output));
  Totals totals = policy_totals(*reports, action, draft.dry_run);
  add_budget_sums(totals, *reports, action == "set" && !split);
  return report_totals(*hosts, *reports, brief ? policies_view(*reports, *output) : paragraphs(blocks), totals,
                       *output);
}

const Registration policy_registration({
    .name = "policy",
    .summary = "Cap by schedule, process, temperature, shared budget or slowdown",
    .description =
        "Every active policy is a ceiling on a card's cap, and the lowest wins. `set` creates a policy or "
        "replaces it whole, and the daemon saves it. Policies from the configuration file are listed here, "
        "but are changed in that file.\n\nOver several hosts, a budget holds on each. "
        "With --split the watts are for all together: each host gets its cards' floors, and the rest goes by the "
        "cards' ranges. Shares are lowered before any is raised, and nothing changes if a host is missing.",
    .options = policy_options(),
    .examples = {{"gpuwatt policy set eco --tune 5%", "Give each program the lowest cap that slows it by 5% at most"},
                 {"gpuwatt policy set office --cap 210 --days mon-fri --from 09:00 --to 18:00",
                  "Be quiet in office hours"},
                 {"gpuwatt policy set cool --temperature 80", "Hold the junction at 80 °C"},
                 {"gpuwatt policy set psu --budget 520 --gpu 0,1 --dry-run", "See how two cards would share 520 W"},
                 {"gpuwatt policy set cool --temperature 80 --hosts-file boxes.txt", "Do so on every box"},
                 {"gpuwatt policy set room --budget 2300 --split --hosts-file boxes.txt",
                  "Keep all boxes together within 2300 W"},
                 {"gpuwatt policy disable office", "Switch a policy off, and keep it"},
                 {"gpuwatt policy delete office", "Remove a policy"}},
    .run = run_policy,
});

}  // namespace
}  // namespace gpuwatt::cli
