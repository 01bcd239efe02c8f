// "budget": a limit on the sum of some cards' caps. Budgets may overlap, so all are shared out together.

#include <fmt/ranges.h>

#include "common/text.hpp"
#include "daemon/policy/policy_type.hpp"

namespace gpuwatt {
namespace {

using BusyUntil = std::map<std::string, Duration>;  ///< An uptime, by GPU id.

int budget_watts(const PolicySpec& spec) {
  return static_cast<int>(std::get<std::int64_t>(*spec.watts));
}

std::optional<FieldError> read_budget(const Json& object, PolicySpec& spec) {
  if (auto error = read_watts_alone(object, spec); error || std::holds_alternative<std::int64_t>(*spec.watts))
    return error;
  return FieldError{"watts", "watts: a budget is a number of watts"};
}

std::string summarize_budget(const PolicySpec& spec) {
  return fmt::format("at most {} W together", budget_watts(spec));
}

std::optional<Refusal> check_budget(const Policy& policy, std::span<const CardFacts> cards) {
  int least_watts = 0;
  std::vector<std::string> parts;
  for (const CardFacts& card : cards) {
    if (!policy.covers(*card.gpu)) continue;
    const std::string& id = card.gpu->id;
    const auto watts = card.adjustable() ? card.range->floor_watts : card.worst_case_watts;
    if (!watts) return Refusal{{Fault::not_supported, why::budget_of_unknown_draw(id)}};
    least_watts += *watts;
    parts.push_back(fmt::format("{} W for {}{}", *watts, id, card.adjustable() ? "" : ", which cannot be capped"));
  }
  if (least_watts <= budget_watts(policy.spec)) return std::nullopt;
  const auto floors = fmt::format("{}", fmt::join(parts, "; "));
  return Refusal{{Fault::out_of_range, why::budget_under_floors(budget_watts(policy.spec), least_watts, floors)},
                 least_watts};
}

BudgetGroup group_of(const ActivePolicy& active, const Facts& facts) {
  BudgetGroup group{.watts = budget_watts(active.policy.spec), .policy = active.policy.name};
  for (std::size_t card = 0; card < facts.cards.size(); ++card) {
    if (active.policy.covers(*facts.cards[card].gpu)) group.members.push_back(card);
  }
  for (const std::string& id : missing_ids(active.policy, facts.cards)) {
    if (const auto absent = facts.absent_watts.find(to_lower(id)); absent != facts.absent_watts.end()) {
      group.reserved_watts += absent->second;
    } else {
      active.state.reachable = false;  // Most likely a mistyped id, which leaves a real card outside the budget.
    }
  }
  return group;
}

/// What an adjustable card would ask for if it could be written to now.
Demand demand_of(std::size_t index, const Draft& draft, BusyUntil& busy_until) {
  const CardFacts& card = draft.facts.cards[index];
  // A card of which it is not known counts as busy, so that it is not starved.
  if (card.state == GpuState::active && card.working != false)
    busy_until[card.gpu->id] = draft.facts.now.uptime + kWorkHold;
  const bool busy = draft.facts.now.uptime < busy_until[card.gpu->id];
  const int want = card.range->cap_for(draft.wanted_watts(index));  // Only the cap is certain, not a clock limit.
  const int floor = std::min(card.range->floor_watts, want);
  // A sleeping card's cap cannot be lowered, so a card that may fall asleep gets only its floor while it idles.
  return {floor, card.sleeps && !busy ? floor : want, busy};
}

void report_shortfall(const ActivePolicy& active, const BudgetGroup& group, std::span<const Demand> demands,
                      Draft& draft) {
  std::int64_t least_watts = group.reserved_watts;
  for (const std::size_t card : group.members) least_watts += demands[card].floor_watts;
  if (least_watts <= group.watts) return;
  Reason cause = why::budget_too_low(least_watts, group.watts);
  for (const std::size_t index : group.members) {
    const CardFacts& card = draft.facts.cards[index];
    if (!card.worst_case_watts && !(card.adjustable() && card.writable())) cause = why::draw_unknown(card.gpu->id);
  }
  for (const std::size_t card : group.members) draft.report_unreachable(active, card, cause);
}

void apply_budget(std::span<const ActivePolicy> policies, Draft& draft, std::any& memory) {
  if (policies.empty()) return;
  const auto& cards = draft.facts.cards;
  auto& groups = draft.plan.budgets;
  for (const ActivePolicy& active : policies) groups.push_back(group_of(active, draft.facts));
  // A card of which nothing is known counts as more than any budget.
  const int unknown_watts = std::ranges::max(groups, {}, &BudgetGroup::watts).watts + 1;
  const auto worst_case = [&](std::size_t card) { return cards[card].worst_case_watts.value_or(unknown_watts); };

  std::vector<Demand> ideal;
  for (std::size_t card = 0; card < cards.size(); ++card) {
    ideal.push_back(cards[card].adjustable() ? demand_of(card, draft, memory_as<BusyUntil>(memory))
                                             : fixed_demand(worst_case(card)));
  }
  const auto ideal_shares = allocate(ideal, groups);

  // A card that cannot be moved now keeps its ideal share as its target, and the others share what it really leaves.
  const auto stuck = [&](std::size_t card) { return !cards[card].writable() || cards[card].writes_fail; };
  auto demands = ideal;
  for (std::size_t card = 0; card < cards.size(); ++card) {
    const int retried_watts = cards[card].writable() ? ideal_shares[card] : 0;  // That write may yet succeed.
    if (stuck(card)) demands[card] = fixed_demand(std::max(worst_case(card), retried_watts));
  }
  const auto shares = allocate(demands, groups);

  for (std::size_t index = 0; index < policies.size(); ++index) {
    const ActivePolicy& active = policies[index];
    const BudgetGroup& group = groups[index];
    active.state.active = !group.members.empty();
    if (!active.cards.empty())
      active.state.reason = group.members.size() == 1 ? why::budget_for_card(group.watts)
                                                      : why::budget_for_cards(group.watts, group.members.size());
    for (const std::size_t card : active.cards) {
      draft.impose(active, card, stuck(card) ? ideal_shares[card] : shares[card],
                   ideal[card].busy ? why::budget_share(group.watts) : why::budget_idle_share(group.watts));
    }
    report_shortfall(active, group, demands, draft);
  }
}

}  // namespace

extern const PolicyHandler kBudgetHandler{read_budget, summarize_budget, check_budget, apply_budget, nullptr, true};

}  // namespace gpuwatt
