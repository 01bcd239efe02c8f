#include "daemon/control/budget_guard.hpp"

#include "common/text.hpp"
#include "protocol/wording/policies.hpp"

namespace gpuwatt {

void BudgetGuard::complete(Facts& facts) const {
  for (const auto& [key, saved] : intents_->state().cards) {
    if (!saved.fallback_watts) continue;
    int& watts = facts.absent_watts[to_lower(key.first)];
    watts = std::max(watts, *saved.fallback_watts);
  }
  for (CardFacts& card : facts.cards) {
    facts.absent_watts.erase(to_lower(card.gpu->id));
    auto& watts = card.worst_case_watts;
    if (watts) continue;
    const SavedCard& saved = intents_->saved(key_of(*card.gpu));
    watts = card.state == GpuState::asleep && saved.asleep_watts ? saved.asleep_watts : saved.fallback_watts;
    if (watts || card.gpu->model.empty()) continue;
    // A card that was never read cannot draw more than another of its model may.
    for (const CardFacts& twin : facts.cards) {
      if (twin.range && twin.gpu->model == card.gpu->model)
        watts = std::max(watts.value_or(0), twin.range->highest_watts);
    }
  }
}

void BudgetGuard::take_plan(const Plan& plan, const Facts& facts) {
  groups_ = plan.budgets;
  worst_case_watts_.clear();
  for (const CardFacts& card : facts.cards) worst_case_watts_.push_back(card.worst_case_watts);
  const auto held_before = std::exchange(held_, {});
  for (const BudgetGroup& group : groups_) {
    for (const std::size_t index : group.members) {
      const CardFacts& card = facts.cards[index];
      if (!card.fallback_watts) continue;
      intents_->amend(key_of(*card.gpu), [&](SavedCard& saved) {
        saved.fallback_watts = card.fallback_watts;
        saved.asleep_watts = card.state == GpuState::asleep ? card.worst_case_watts : std::nullopt;
      });
    }
    if (group.holds(worst_case_watts_)) {
      held_.insert(group.policy);
    } else if (held_before.contains(group.policy)) {
      Event event = make_event(facts.now, EventType::budget_exceeded, "",
                               why::budget_exceeded(group.policy, group.watts).about(group.policy));
      for (const std::size_t index : group.members) event.gpus.push_back(facts.cards[index].gpu->id);
      recorder_->announce(std::move(event));
    }
  }
}

bool BudgetGuard::admit(std::size_t card, const CardKey& key, int watts) {
  if (worst_case_watts_[card] && watts > *worst_case_watts_[card]) {
    auto raised = worst_case_watts_;
    raised[card] = watts;
    const auto breaks = [&](auto& group) {
      return std::ranges::count(group.members, card) > 0 && !group.holds(raised);
    };
    if (std::ranges::any_of(groups_, breaks)) return false;
    worst_case_watts_ = std::move(raised);
  }
  intents_->amend(key, [](SavedCard& saved) { saved.asleep_watts.reset(); });
  return true;
}

}  // namespace gpuwatt
