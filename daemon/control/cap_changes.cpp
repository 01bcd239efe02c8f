#include <random>

#include "daemon/control/changes.hpp"

namespace gpuwatt {
namespace {

constexpr Duration kDefaultLeaseTtl = 10s;

Refusal out_of_range(const Gpu& gpu, std::int64_t watts, const Range& range) {
  std::string advice = unit_mistake(watts);
  if (advice.empty() && watts < range.lowest_watts) {
    advice = fmt::format(R"(The kernel driver sets this minimum from the board's firmware: ask for "min" to get {} W)",
                         range.lowest_watts);
    if (!gpu.clock.advice.empty() && !gpu.integrated) advice += ". " + gpu.clock.advice.sentence();
  } else if (advice.empty()) {
    advice = fmt::format(R"(The board's firmware sets this maximum: ask for "max" to get {} W)", range.highest_watts);
  }
  const int lowest_watts = range.cap_for(range.lowest_watts);
  return {{Fault::out_of_range, fmt::format("{} ({}) takes {} to {} W, not {} W. {}", gpu.name, gpu.id, lowest_watts,
                                            range.highest_watts, watts, advice)},
          lowest_watts,
          range.highest_watts};
}

/// For a card that has not answered since the daemon started. A number is fitted to its range once it does.
Result<int, Refusal> watts_for_unread_card(const Gpu& gpu, const WattsSpec& spec) {
  const auto* watts = std::get_if<std::int64_t>(&spec);
  if (watts == nullptr) {
    return Refusal{
        {Fault::unavailable, fmt::format("{} does not answer, so its range is unknown: give a number", gpu.id)}};
  }
  if (!unit_mistake(*watts).empty()) return Refusal{bad_input(unit_mistake(*watts))};
  return static_cast<int>(*watts);
}

Result<int, Refusal> checked_watts(const CardController& card, const WattsSpec& spec, bool clamp) {
  const Gpu& gpu = card.gpu();
  if (const auto refusal = card.refusal(); !refusal.empty()) return cannot_be_capped(gpu, refusal);
  if (card.request && card.request->failure) return Refusal{*card.request->failure};
  const auto range = card.range();
  if (!range) return watts_for_unread_card(gpu, spec);
  const auto watts = resolve(spec, *range);
  if (!watts)
    return Refusal{{Fault::not_supported, fmt::format("{} does not tell its default cap: give a number", gpu.id)}};
  // Clamping a number in the wrong unit would give the maximum to someone who wanted less.
  if (range->fit(*watts) != *watts && (!clamp || !unit_mistake(*watts).empty()))
    return out_of_range(gpu, *watts, *range);
  const auto why_not =
      range->cap_for(range->fit(*watts)) > *watts && range->lowest_cap_watts ? card.clock_refusal() : "";
  if (why_not.empty()) return range->fit(*watts);
  if (clamp) return *range->lowest_cap_watts;
  return Refusal{{Fault::out_of_range,
                  fmt::format("{} ({}) takes no cap under {} W, and its clock cannot be limited to get to {} W: {}",
                              gpu.name, gpu.id, *range->lowest_cap_watts, *watts, why_not)},
                 range->lowest_cap_watts,
                 range->highest_watts};
}

void require_write(CardController& card, int watts) {
  if (!card.request) return;
  card.request->must_write = true;
  card.clock().retry(true);
  card.request->asked_watts = watts;
}

/// Saves the cap to go back to, unless one is saved already.
IntentStore::Edit keep_original(const CardController& card, const IntentStore& intents) {
  auto found = intents.saved(card.key()).cap.original;
  if (!found && card.reachable()) found = card.cap_to_restore();
  return [key = card.key(), found](SavedState& state) {
    auto& original = state.cards[key].cap.original;
    if (!original) original = found;
  };
}

/// The cards that have something for a reset to drop.
std::vector<CardKey> cards_to_reset(const ResetCap& request, Engine& engine) {
  std::vector<CardKey> keys;
  if (request.absent_too) {
    for (const auto& [key, saved] : engine.intents().state().cards) keys.push_back(key);
    for (std::size_t index = 0; index < engine.size(); ++index) std::erase(keys, engine.card(index).key());
  }
  for (const std::size_t index : request.cards) keys.push_back(engine.card(index).key());
  std::erase_if(keys, [&](const CardKey& key) {
    const Intents cap = engine.intents().saved(key).cap;
    return !(cap.manual && request.drops(CapSource::Kind::manual)) &&
           !(cap.temporary && request.drops(CapSource::Kind::temporary)) &&
           !(engine.intents().lease(key) && request.drops(CapSource::Kind::lease));
  });
  return keys;
}

Lease new_lease(const std::string& actor) {
  std::random_device random;
  return {fmt::format("{:08x}{:08x}", random(), random()), actor.substr(0, actor.find(':')), kDefaultLeaseTtl};
}

Change no_such_lease() {
  return refuse(Fault::not_found, "that lease has lapsed or was ended: take a new one");
}

}  // namespace

Change prepare(const SetCap& request, const RequestContext& context) {
  const CapRequest& asked = request.cap;
  std::map<std::size_t, int> asked_watts;
  Change change;
  for (const std::size_t index : request.cards) {
    const CardController& card = context.engine.card(index);
    const auto watts = checked_watts(card, asked.watts, asked.clamp);
    change.answer.cards.push_back({index});
    if (!watts) {
      change.answer.cards.back().refusal = watts.error();
      if (!change.answer.refusal) change.answer.refusal = watts.error();
      continue;
    }
    change.edits.push_back(keep_original(card, context.engine.intents()));
    asked_watts[index] = *watts;
    change.edits.emplace_back([key = card.key(), value = *watts, asked, now = context.now](SavedState& state) {
      Intents& cap = state.cards[key].cap;
      cap.temporary.reset();
      if (asked.span) cap.temporary = {value, now.wall + *asked.span, asked.override_policies};
      if (!asked.span) cap.manual = value;
    });
  }
  change.on_saved = [context, asked_watts] {
    for (const auto& [index, watts] : asked_watts) require_write(context.engine.card(index), watts);
  };
  return change;
}

Change prepare(const ResetCap& request, const RequestContext& context) {
  const auto keys = cards_to_reset(request, context.engine);
  Change change;
  for (const std::size_t index : request.cards) change.answer.cards.push_back({index});
  if (request.only == CapSource::Kind::lease) {
    change.on_saved = [context, keys] {
      for (const CardKey& key : keys) {
        context.engine.intents().set_lease(key, std::nullopt);
        context.announce(EventType::lease_ended, key.first, "the lease is ended by hand");
      }
    };
    return change;
  }
  for (const CardKey& key : keys) {  // The original stays until the card is back at it.
    change.edits.emplace_back([key, request](SavedState& state) {
      if (request.drops(CapSource::Kind::manual)) state.cards[key].cap.manual.reset();
      if (request.drops(CapSource::Kind::temporary)) state.cards[key].cap.temporary.reset();
    });
  }
  change.on_saved = [context, keys, only = request.only] {
    const auto message = only ? fmt::format("the {} cap is ended", *only) : "the cap that was asked for is dropped";
    for (const CardKey& key : keys) {
      if (!only) context.engine.intents().set_lease(key, std::nullopt);
      context.announce(EventType::cap_cleared, key.first, message);
    }
  };
  return change;
}

Change prepare(const HoldLease& request, const RequestContext& context) {
  const LeaseRequest& terms = request.terms;
  CardController& card = context.engine.card(request.card);
  const auto held = context.engine.intents().lease(card.key());
  if (request.id.empty() && held) {
    return refuse(Fault::leased,
                  fmt::format("{} is leased by {}: wait for it to end, or drop it with DELETE on the cap",
                              card.gpu().id, held->holder));
  }
  if (!request.id.empty() && (!held || held->id != request.id)) return no_such_lease();

  Lease lease = held ? *held : new_lease(context.actor);
  const auto watts = terms.watts ? checked_watts(card, *terms.watts, terms.clamp) : lease.cap.value;
  if (!watts) return {{watts.error()}};
  if (terms.ttl_seconds) lease.ttl = from_seconds(*terms.ttl_seconds);
  lease.holder = terms.holder.value_or(lease.holder);
  lease.cap = {*watts, context.now.wall + lease.ttl, terms.override_policies.value_or(lease.cap.override_policies)};

  Change change{.answer = {.cards = {{request.card}}}};
  // The lease is not saved, but the way back from it must be.
  if (!held) change.edits.push_back(keep_original(card, context.engine.intents()));
  change.on_saved = [context, &card, held, lease] {
    context.engine.intents().set_lease(card.key(), lease);
    if (!held || held->cap.value != lease.cap.value) require_write(card, lease.cap.value);
    if (!held) context.announce(EventType::lease_taken, card.gpu().id, lease.holder + " leases the card");
  };
  return change;
}

Change prepare(const EndLease& request, const RequestContext& context) {
  const CardKey& key = context.engine.card(request.card).key();
  const auto held = context.engine.intents().lease(key);
  if (!held || held->id != request.id) return no_such_lease();
  return {.on_saved = [context, key, holder = held->holder] {
    context.engine.intents().set_lease(key, std::nullopt);
    context.announce(EventType::lease_ended, key.first, holder + " ends its lease");
  }};
}

}  // namespace gpuwatt
