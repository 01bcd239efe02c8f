// Whether a policy does what it says.

#include "common/text.hpp"
#include "daemon/policy/policy_type.hpp"

namespace gpuwatt {
namespace {

void report_card(const Policy& policy, const CardFacts& card, PolicyState& status) {
  const std::string& id = card.gpu->id;
  const auto limit = std::ranges::find(status.limits, id, &GpuLimit::gpu);
  const bool above = limit != status.limits.end() &&
                     (!card.worst_case_watts || *card.worst_case_watts > card.range->cap_for(limit->watts));
  if (above && card.writes_fail) {
    report_state(status, PolicyPhase::refused, why::policy_cap_refused(limit->watts, id));
  } else if (!card.refusal.empty() && policy.spec.gpus.ids && policy.spec.type != PolicyType::budget) {
    report_state(status, PolicyPhase::refused, why::listed_card_takes_no_cap(id, card.refusal));
  } else if (card.refusal.empty() && (!card.range || (above && !card.writable()))) {
    report_state(status, PolicyPhase::waiting_for_card, why::policy_waits_for_card(id, card.state));
  }
}

}  // namespace

void report_state(PolicyState& status, PolicyPhase state, Reason reason) {
  if (state <= status.state) return;
  status.state = state;
  status.reason = std::move(reason);
}

void complete_status(const Policy& policy, std::span<const std::size_t> met, const Facts& facts, PolicyState& status) {
  const bool applies = status.state >= PolicyPhase::in_force;
  if (!status.reachable) report_state(status, PolicyPhase::unreachable, status.reason);
  for (const std::size_t card : met) {
    if (applies) report_card(policy, facts.cards[card], status);
  }
  const auto warn = handler_of(*policy.spec.type).warn;
  for (const CardFacts& card : facts.cards) {
    if (!policy.covers(*card.gpu)) continue;
    // With no card to cap, or a listed one, its state says so. A budget counts such a card.
    const bool capless = !card.refusal.empty() && status.state != PolicyPhase::refused;
    if (capless && policy.spec.type != PolicyType::budget)
      status.warnings.push_back(why::covered_card_takes_no_cap(card.gpu->id, card.refusal));
    if (warn == nullptr || !card.adjustable()) continue;
    if (auto warning = warn(policy.spec, card)) status.warnings.push_back(*std::move(warning));
  }
  if (policy.conditions.price_above && !facts.price_per_kwh) status.warnings.push_back(why::no_price_ever());
  for (const std::string& id : missing_ids(policy, facts.cards)) {
    status.reason = why::policy_lacks_card(status.reason, printable(id));
    if (applies) report_state(status, PolicyPhase::waiting_for_card, status.reason);
  }
}

}  // namespace gpuwatt
