// Whether a policy does what it says.

#include "common/text.hpp"
#include "daemon/policy/policy_type.hpp"

namespace gpuwatt {
namespace {

void report_card(const CardFacts& card, PolicyState& status) {
  const std::string& id = card.gpu->id;
  const auto limit = std::ranges::find(status.limits, id, &GpuLimit::gpu);
  const bool above = limit != status.limits.end() &&
                     (!card.worst_case_watts || *card.worst_case_watts > card.range->cap_for(limit->watts));
  if (above && card.writes_fail) {
    report_state(status, PolicyPhase::refused, fmt::format("the driver refuses a cap of {} W on {}", limit->watts, id));
  } else if (card.refusal.empty() && (!card.range || (above && !card.writable()))) {
    report_state(status, PolicyPhase::waiting_for_card, fmt::format("it waits for {}, which is {}", id, card.state));
  }
}

}  // namespace

void report_state(PolicyState& status, PolicyPhase state, Reason reason) {
  if (state <= status.state) return;
  status.state = state;
  status.reason = std::move(reason);
}

void complete_status(const Policy& policy, const Facts& facts, PolicyState& status) {
  const bool applies = status.state >= PolicyPhase::in_force;
  if (!status.reachable) report_state(status, PolicyPhase::unreachable, status.reason);
  const auto warn = handler_of(*policy.spec.type).warn;
  for (const CardFacts& card : facts.cards) {
    if (!policy.covers(*card.gpu)) continue;
    if (applies && policy.conditions.met_by(card.processes)) report_card(card, status);
    if (warn == nullptr || !card.adjustable()) continue;
    if (auto warning = warn(policy.spec, card)) status.warnings.push_back(*std::move(warning));
  }
  if (policy.conditions.price_above && !facts.price_per_kwh)
    status.warnings.emplace_back("no price of energy is known, so price_above is never met");
  for (const std::string& id : missing_ids(policy, facts.cards)) {
    status.reason = fmt::format("{}; there is no card {}", status.reason, printable(id));
    if (applies) report_state(status, PolicyPhase::waiting_for_card, status.reason);
  }
}

}  // namespace gpuwatt
