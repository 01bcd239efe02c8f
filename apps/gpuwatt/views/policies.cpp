#include "apps/gpuwatt/views/policies.hpp"

#include <algorithm>

#include "apps/gpuwatt/command_line/policy_types.hpp"
#include "apps/gpuwatt/views/cards.hpp"
#include "client/gpus.hpp"
#include "client/policies.hpp"
#include "common/format.hpp"

namespace gpuwatt::cli {
namespace {

std::string policy_type(const PolicySpec& policy) {
  return std::string(policy.type ? name_of(*policy.type) : "unknown");
}

std::string policy_conditions(const PolicyReply& policy) {
  const When when = policy.when.value_or(When());
  const bool working = when.working == true;
  std::vector<std::string> parts;
  if (when.months) parts.push_back(*when.months);
  if (when.days) parts.push_back(*when.days);
  if (when.from || when.to) parts.push_back(when.from.value_or("") + "-" + when.to.value_or(""));
  if (when.zone) parts.push_back(*when.zone);
  if (when.process) parts.push_back("while " + *when.process + (working ? " works" : " runs"));
  if (when.user) parts.push_back("for the user " + *when.user);
  if (working && !when.process) parts.emplace_back(when.user ? "while working" : "while a program works");
  if (when.price_above) parts.push_back(fmt::format("above {:g} a kWh", *when.price_above));
  if (policy.span) parts.push_back("for " + format_duration(*policy.span));
  if (parts.empty()) return policy.type == PolicyType::cap ? ", always" : "";
  return ", " + join(parts, " ");
}

std::string policy_rule(const PolicyReply& policy) {
  const auto syntax = std::ranges::find(policy_syntaxes(), policy_type(policy), &PolicySyntax::type);
  return syntax != policy_syntaxes().end() ? syntax->describe(policy) + policy_conditions(policy)
                                           : std::string(kUnknown);
}

std::string policy_gpus(const PolicySpec& policy, std::span<const GpuStatus> gpus) {
  auto indexes = policy.gpus.ids.value_or(std::vector<std::string>());
  for (std::string& id : indexes) id = gpu_index(gpus, id);
  return indexes.empty() ? "all" : join(indexes, ",");
}

Cell policy_state(const PolicyState& state) {
  if (state.state == PolicyPhase::refused) return {"refused", Style::bad};
  if (!state.reachable) return {"unreachable", Style::bad};
  if (state.state == PolicyPhase::lifted) return {"lifted", Style::warning};
  if (state.state == PolicyPhase::waiting_for_card) return {"waiting for a card", Style::warning};
  if (state.state == PolicyPhase::disabled) return {"disabled", Style::dim};
  return state.active ? Cell("active", Style::good) : Cell("waiting", Style::dim);
}

/// A line for each card of a tune policy.
std::vector<Cell> tuning_lines(const PolicyReply& policy, std::span<const GpuStatus> gpus) {
  std::vector<Cell> lines;
  for (const TuningStatus& tuning : policy.status.tuning.value_or(std::vector<TuningStatus>())) {
    const Cell cell = tuning_cell(tuning);
    lines.emplace_back(fmt::format("GPU {}: {}", gpu_index(gpus, tuning.gpu), cell.text), cell.style);
  }
  return lines;
}

std::string effects_table(const PolicyReply& policy, std::span<const GpuStatus> gpus, const Output& output) {
  if (!policy.effects) return "";
  Table table({{"GPU"}, {"CAP NOW", Align::right}, {"WOULD BE", Align::right}, {"WHY"}});
  for (const PolicyEffect& effect : *policy.effects) {
    table.add({gpu_index(gpus, effect.gpu),
               format_quantity(effect.watts, "W"),
               {effect.target_watts ? format_quantity(effect.target_watts, "W") : "unmanaged", Style::bold},
               effect.reason.sentence()});
  }
  return table.empty() ? "" : table.fit(output.columns()).render(output.color());
}

}  // namespace

std::string policies_view(const std::vector<HostReport>& reports, const Output& output) {
  Table table({{"HOST"},
               {"CHANGED"},
               {"NAME"},
               {"TYPE", Align::left, 2},
               {"GPUS"},
               {"RULE"},
               {"FROM", Align::left, 1},
               {"STATE"},
               {"WHY", Align::left, 3}});
  std::string notes;
  for (const HostReport& report : reports) {
    const bool was_set = report.document.contains("changed");
    const char* const changed = report.changed() ? "yes" : "no";
    for (const PolicyReply& policy : policies_of(report)) {
      table.add({report.host,
                 was_set ? changed : "",
                 {policy.name, Style::bold},
                 policy_type(policy),
                 policy_gpus(policy, report.gpus),
                 policy_rule(policy),
                 std::string(name_of(policy.origin)),
                 policy_state(policy.status),
                 policy.status.reason.sentence()});
      for (const Reason& warning : policy.status.warnings) {
        if (was_set) notes += output.paint(fmt::format("{}: {}", report.host, warning), Style::warning) + "\n";
      }
      for (const Cell& line : tuning_lines(policy, report.gpus)) {
        const auto whose = report.host.empty() ? policy.name : report.host + ", " + policy.name;
        notes += output.paint(whose + ", " + line.text, line.style) + "\n";
      }
    }
  }
  if (table.empty()) return "No policies. `gpuwatt policy --help` shows how to set one.\n";
  return table.fit(output.columns()).render(output.color()) + notes;
}

std::string policy_view(const PolicyReply& policy, std::span<const GpuStatus> gpus, const Output& output) {
  Table table({{}, {}});
  const auto add = [&](const char* label, Cell value) {
    if (!value.text.empty()) table.add({{label, Style::dim}, std::move(value)});
  };
  add("Policy", {policy.name, Style::bold});
  add("Rule", policy_type(policy) + ": " + policy_rule(policy));
  add("GPUs", policy_gpus(policy, gpus));
  add("From", policy.origin == PolicyOrigin::file ? "the configuration file" : "");
  add("State", policy_state(policy.status));
  add("Why", policy.status.reason.sentence());
  if (policy.expires) add("Ends", format_local_time(*policy.expires));
  for (const Reason& warning : policy.status.warnings) add("Warning", {warning.sentence(), Style::warning});
  std::vector<std::string> ceilings;
  for (const GpuLimit& limit : policy.status.limits) {
    ceilings.push_back(format_quantity(limit.watts, "W") + " on GPU " + gpu_index(gpus, limit.gpu));
  }
  add("Ceiling", join(ceilings, ", "));
  for (const Cell& line : tuning_lines(policy, gpus)) add("Tuning", line);
  return paragraphs({table.fit(output.columns()).render(output.color()), effects_table(policy, gpus, output)});
}

}  // namespace gpuwatt::cli
