// "cap": a fixed ceiling on each card.

#include "daemon/policy/policy_type.hpp"

namespace gpuwatt {
namespace {

std::string summarize_cap(const PolicySpec& spec) {
  if (const auto* named = std::get_if<NamedWatts>(&*spec.watts)) return fmt::format("at most each card's {}", *named);
  return fmt::format("at most {} W", std::get<std::int64_t>(*spec.watts));
}

std::optional<Reason> warn_of_range(const PolicySpec& spec, const CardFacts& card) {
  const auto* watts = std::get_if<std::int64_t>(&*spec.watts);
  if (watts != nullptr && *watts < card.range->floor_watts && !card.range->lowest_cap_watts)
    return why::will_stop_at_floor(*watts, card.range->floor_watts, card.gpu->id);
  if (watts != nullptr && *watts > card.range->highest_watts)
    return why::will_limit_nothing(*watts, card.range->highest_watts, card.gpu->id);
  return std::nullopt;
}

void cap_card(const ActivePolicy& active, std::size_t index, const Reason& reason, Draft& draft) {
  const WattsSpec& spec = *active.policy.spec.watts;
  const CardFacts& card = draft.facts.cards[index];
  const bool by_clock = card.range->lowest_cap_watts && !std::holds_alternative<NamedWatts>(spec);
  const int floor = by_clock ? card.range->lowest_watts : card.range->floor_watts;
  const auto asked = resolve(spec, card.first_range.value_or(*card.range));
  const int watts = static_cast<int>(asked.value_or(card.range->highest_watts));
  draft.impose(active, index, std::max(watts, floor), reason);
  if (by_clock && watts < card.range->floor_watts && draft.wanted_watts(index) == watts &&
      !card.clock_shortfall.empty())
    draft.report_unreachable(active, index, why::on_card(card.gpu->id, card.clock_shortfall));
  if (watts >= floor || draft.wanted_watts(index) <= watts || std::holds_alternative<NamedWatts>(spec)) return;
  draft.report_unreachable(active, index, why::under_floor(watts, floor, card.gpu->id));
}

void apply_cap(std::span<const ActivePolicy> policies, Draft& draft, std::any& /*memory*/) {
  for (const ActivePolicy& active : policies) {
    const Reason reason = active.state.reason;
    active.state.active = !active.cards.empty();
    for (const std::size_t index : active.cards) {
      if (!draft.is_lifted(active, index)) cap_card(active, index, reason, draft);
    }
  }
}

}  // namespace

extern const PolicyHandler kCapHandler{read_watts_alone, summarize_cap, check_listed_cards, apply_cap, warn_of_range};

}  // namespace gpuwatt
