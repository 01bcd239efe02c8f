#include "daemon/control/changes.hpp"

namespace gpuwatt {
namespace {

std::optional<Refusal> check_clock(const CardController& card, std::int64_t mhz) {
  const Gpu& gpu = card.gpu();
  if (const Reason refusal = card.clock_refusal(); !refusal.empty())
    return Refusal{{Fault::not_supported, why::clock_cannot_be_limited(gpu.name, gpu.id, refusal)}};
  const auto range = card.clock().range_mhz();
  if (!range) return Refusal{{Fault::unavailable, why::clock_range_unread(gpu.id)}};
  const auto [lowest, highest] = *range;
  const bool stepped = gpu.clock.lever == ClockLever::game_clock;
  if (mhz >= lowest && (mhz <= highest || stepped)) return std::nullopt;
  const Reason reason = stepped ? why::under_game_clock(gpu.name, gpu.id, lowest, mhz)
                                : why::clock_out_of_range(gpu.name, gpu.id, lowest, highest, mhz);
  return Refusal{{Fault::out_of_range, mhz > highest ? why::never_raises_clock(reason) : reason}};
}

}  // namespace

Change prepare(const SetClock& request, const RequestContext& context) {
  CardController& card = context.engine.card(request.card);
  if (auto refusal = check_clock(card, request.limit.mhz)) return {{std::move(refusal)}};
  const auto edit = [key = card.key(), asked = request.limit, now = context.now](SavedState& state) {
    Intents& clock = state.cards[key].clock;
    clock.temporary.reset();
    if (asked.span) clock.temporary = {static_cast<int>(asked.mhz), now.wall + *asked.span};
    if (!asked.span) clock.manual = static_cast<int>(asked.mhz);
  };
  return {{.cards = {{request.card}}}, {edit}, [&card] { card.clock().retry(true); }};
}

Change prepare(const ResetClock& request, const RequestContext& context) {
  CardController& card = context.engine.card(request.card);
  Change change{.answer = {.cards = {{request.card}}}, .on_saved = [&card] { card.clock().retry(false); }};
  if (context.engine.intents().saved(card.key()).clock != Intents())
    change.edits.emplace_back([key = card.key()](SavedState& state) { state.cards[key].clock = {}; });
  return change;
}

}  // namespace gpuwatt
