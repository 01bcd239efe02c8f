#include "daemon/policy/decide.hpp"

#include "daemon/policy/policy_type.hpp"

namespace gpuwatt {
namespace {

Decision strongest_intent(const CardFacts& card, const Facts& facts) {
  using Kind = CapSource::Kind;
  const Intents& intents = card.intents;
  Decision decision;
  if (!card.refusal.empty()) return decision;
  if (card.lease) {
    decision = {card.lease->cap.value, {Kind::lease}, why::cap_leased(card.lease->holder)};
    if (intents.temporary || intents.manual) decision.warning = why::cap_waits_for_lease();
  } else if (intents.temporary) {
    const auto end = format_local(intents.temporary->expires, facts.now.wall, facts.zone);
    decision = {intents.temporary->value, {Kind::temporary}, why::cap_for_a_while(end)};
  } else if (intents.manual) {
    decision = {intents.manual, {Kind::manual}, why::cap_by_hand()};
  }
  const auto asked = decision.target_watts;
  if (!asked || !card.range || card.range->fit(*asked) == asked) return decision;
  decision.target_watts = card.range->fit(*asked);
  decision.fitted = true;
  decision.warning = why::cap_outside_range(*asked, card.range->lowest_watts, card.range->highest_watts);
  return decision;
}

/// Whether a policy is enabled, and its hours and price hold. Says so in `status`.
bool is_due(const Policy& policy, PolicyState& status, const Facts& facts) {
  const Conditions& when = policy.conditions;
  const auto phase = when.schedule ? phase_at(*when.schedule, facts.now.wall, facts.zone) : SchedulePhase{true};
  if (!policy.spec.enabled) {
    report_state(status, PolicyPhase::disabled, why::policy_disabled());
  } else if (const auto mistake = when.mistake()) {
    status.reachable = false;
    status.reason = why::policy_never_matches(mistake->message);
  } else if (phase.active && when.price_above && facts.price_per_kwh <= when.price_above) {
    report_state(
        status, PolicyPhase::waiting,
        facts.price_per_kwh ? why::price_not_above(*facts.price_per_kwh, *when.price_above) : why::no_price_now());
  } else {
    report_state(status, phase.active ? PolicyPhase::in_force : PolicyPhase::waiting,
                 when.describe(phase, facts.now.wall, facts.zone));
  }
  return status.state == PolicyPhase::in_force;
}

/// The cards that a policy covers and whose holders meet its conditions.
std::vector<std::size_t> cards_that_meet(const Policy& policy, const Facts& facts, PolicyMemory& memory) {
  const Conditions& when = policy.conditions;
  std::vector<std::size_t> met;
  for (std::size_t index = 0; index < facts.cards.size(); ++index) {
    const CardFacts& card = facts.cards[index];
    if (!policy.covers(*card.gpu)) continue;
    const auto any = [&](std::optional<bool> working) {
      return std::ranges::any_of(card.processes,
                                 [&](auto& held) { return held.working == working && when.names(held); });
    };
    if (when.names_holder() && std::ranges::none_of(card.processes, [&](auto& held) { return when.names(held); }))
      continue;
    if (when.working) {
      // While it is in doubt whether the holder works, what was last known stands.
      Duration& until = memory.working_until[{policy.name, card.gpu->id}];
      const bool works = any(true) || (!when.names_holder() && card.working == true);
      if (works || (facts.now.uptime < until && any(std::nullopt))) until = facts.now.uptime + kWorkHold;
      if (facts.now.uptime >= until) continue;
    }
    met.push_back(index);
  }
  return met;
}

/// Applies a policy's conditions, whatever its type. Empty unless they hold on some card.
std::optional<ActivePolicy> activate(const Policy& policy, std::span<const std::size_t> met, PolicyState& status,
                                     const Facts& facts) {
  if (policy.spec.type == PolicyType::tune) status.tuning.emplace();
  if (!is_due(policy, status, facts)) return std::nullopt;
  const Conditions& when = policy.conditions;
  if ((when.names_holder() || when.working) && met.empty()) {
    status.state = PolicyPhase::waiting;
    status.reason = when.working ? why::no_worker(when.holder()) : why::no_holder(when.holder());
    return std::nullopt;
  }
  ActivePolicy active{policy, status};
  Reason refusal;
  for (std::size_t index = 0; index < facts.cards.size(); ++index) {
    const CardFacts& card = facts.cards[index];
    const bool joins = handler_of(*policy.spec.type).joins_cards;
    if (joins ? !policy.covers(*card.gpu) : !std::ranges::binary_search(met, index)) continue;
    if (card.adjustable()) active.cards.push_back(index);
    if (!card.refusal.empty()) refusal = card.refusal;
  }
  if (active.cards.empty()) {
    report_state(status, refusal.empty() ? PolicyPhase::waiting_for_card : PolicyPhase::refused,
                 refusal.empty() ? why::no_card_yet() : why::no_card_takes_cap(refusal));
  }
  return active;
}

}  // namespace

int CardFacts::original_watts() const {
  const int found = cap_watts.value_or(range->default_watts.value_or(range->highest_watts));
  return range->cap_for(range->fit(intents.original.value_or(found)));
}

int Draft::wanted_watts(std::size_t card) const {
  return plan.decisions[card].target_watts.value_or(facts.cards[card].original_watts());
}

void Draft::keep_managed(std::size_t card) {
  Decision& decision = plan.decisions[card];
  if (decision.target_watts) return;
  decision.target_watts = wanted_watts(card);
  decision.reason = why::own_cap_kept();
}

void Draft::impose(const ActivePolicy& active, std::size_t card, int watts, const Reason& reason) {
  const CardFacts& known = facts.cards[card];
  const CapSource source{CapSource::Kind::policy, active.policy.name};
  Decision& decision = plan.decisions[card];
  decision.limits.push_back({source, watts});
  active.state.limits.push_back({known.gpu->id, watts});
  keep_managed(card);
  // In a tie, the earlier source keeps the credit.
  if (watts > *decision.target_watts || (watts == decision.target_watts && decision.source != CapSource())) return;
  decision.target_watts = known.range->fit(watts);
  decision.source = source;
  decision.reason = reason;
  if (!known.lease && !known.intents.temporary && !known.intents.manual) return;
  decision.warning = why::held_under_request(source.policy, watts);
}

void Draft::report_unreachable(const ActivePolicy& active, std::size_t card, const Reason& cause) {
  active.state.reachable = false;
  active.state.reason = cause;
  plan.decisions[card].warning = why::policy_unreachable(active.policy.name, cause);
}

bool Draft::is_lifted(const ActivePolicy& active, std::size_t card) const {
  const CardFacts& known = facts.cards[card];
  const auto timed = known.lease ? known.lease->cap : known.intents.temporary;
  if (!timed || !timed->override_policies) return false;
  report_state(active.state, PolicyPhase::lifted,
               known.lease ? why::lifted_by_lease(known.gpu->id) : why::lifted_by_temporary_cap(known.gpu->id));
  return true;
}

Plan decide(std::span<const Policy> policies, const Facts& facts, PolicyMemory& memory) {
  Draft draft{facts, {.states = std::vector<PolicyState>(policies.size())}};
  Plan& plan = draft.plan;
  for (const CardFacts& card : facts.cards) plan.decisions.push_back(strongest_intent(card, facts));

  std::erase_if(memory.working_until, [&](const auto& entry) { return entry.second < facts.now.uptime - kWorkHold; });
  std::vector<std::vector<std::size_t>> met(policies.size());
  for (const std::string_view name : names_of(PolicyType())) {
    const PolicyType type = *enum_named<PolicyType>(name);
    std::vector<ActivePolicy> of_type;
    for (std::size_t index = 0; index < policies.size(); ++index) {
      if (policies[index].spec.type != type) continue;
      met[index] = cards_that_meet(policies[index], facts, memory);
      if (auto active = activate(policies[index], met[index], plan.states[index], facts))
        of_type.push_back(*std::move(active));
    }
    handler_of(type).apply(of_type, draft, memory.by_type[type]);
  }
  for (std::size_t index = 0; index < policies.size(); ++index)
    complete_status(policies[index], met[index], facts, plan.states[index]);
  for (std::size_t card = 0; card < facts.cards.size(); ++card) {
    Decision& decision = plan.decisions[card];
    decision.original_watts = facts.cards[card].intents.original;
    if (decision.target_watts || !facts.cards[card].adjustable() || !decision.original_watts) continue;
    decision.target_watts = draft.wanted_watts(card);
    decision.restoring = true;
    decision.reason = why::own_cap_restored();
  }
  return std::move(plan);
}

}  // namespace gpuwatt
