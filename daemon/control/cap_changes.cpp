#include <random>

#include "daemon/control/changes.hpp"

namespace gpuwatt {
namespace {

constexpr Duration kDefaultLeaseTtl = 10s;
constexpr std::size_t kMaxNestedLeases = 32;

Refusal out_of_range(const Gpu& gpu, std::int64_t watts, const Range& range) {
  Reason advice = unit_mistake(watts);
  if (advice.empty() && watts < range.lowest_watts) {
    advice = why::under_minimum(range.lowest_watts);
    if (!gpu.clock.advice.empty() && !gpu.integrated) advice = why::two_sentences(advice, gpu.clock.advice);
  } else if (advice.empty()) {
    advice = why::over_maximum(range.highest_watts);
  }
  const int lowest_watts = range.cap_for(range.lowest_watts);
  return {
      {Fault::out_of_range, why::cap_out_of_range(gpu.name, gpu.id, lowest_watts, range.highest_watts, watts, advice)},
      lowest_watts,
      range.highest_watts};
}

/// For a card that has not answered since the daemon started. A number is fitted to its range once it does.
Result<int, Refusal> watts_for_unread_card(const Gpu& gpu, const WattsSpec& spec) {
  const auto* watts = std::get_if<std::int64_t>(&spec);
  if (watts == nullptr) return Refusal{{Fault::unavailable, why::range_unread(gpu.id)}};
  if (!unit_mistake(*watts).empty()) return Refusal{bad_input(unit_mistake(*watts))};
  return static_cast<int>(*watts);
}

Result<int, Refusal> checked_watts(const CardController& card, const WattsSpec& spec, bool clamp) {
  const Gpu& gpu = card.gpu();
  if (const auto refusal = card.refusal(); !refusal.empty()) return cannot_be_capped(gpu, refusal);
  if (const auto& held = card.reservation(); held && held->failure() && !held->in_effect())
    return Refusal{*held->failure()};
  const auto range = card.range();
  if (!range) return watts_for_unread_card(gpu, spec);
  const auto watts = resolve(spec, *range);
  if (!watts) return Refusal{{Fault::not_supported, why::default_unknown(gpu.id)}};
  // Clamping a number in the wrong unit would give the maximum to someone who wanted less.
  if (range->fit(*watts) != *watts && (!clamp || !unit_mistake(*watts).empty()))
    return out_of_range(gpu, *watts, *range);
  const auto why_not =
      range->cap_for(range->fit(*watts)) > *watts && range->lowest_cap_watts ? card.clock_refusal() : Reason();
  if (why_not.empty()) return range->fit(*watts);
  if (clamp) return *range->lowest_cap_watts;
  return Refusal{{Fault::out_of_range,
                  why::under_minimum_without_clock(gpu.name, gpu.id, *range->lowest_cap_watts, *watts, why_not)},
                 range->lowest_cap_watts,
                 range->highest_watts};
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
    const Intents& cap = engine.intents().saved(key).cap;
    return !(cap.manual && request.drops(CapSource::Kind::manual)) &&
           !(cap.temporary && request.drops(CapSource::Kind::temporary)) &&
           !(!engine.intents().leases(key).empty() && request.drops(CapSource::Kind::lease));
  });
  return keys;
}

Lease new_lease(const std::string& actor, const LeaseRequest& terms) {
  std::random_device random;
  return {.id = fmt::format("{:08x}{:08x}", random(), random()),
          .holder = actor.substr(0, actor.find(':')),
          .ttl = kDefaultLeaseTtl,
          .scope = terms.scope.value_or("")};
}

std::optional<Change> refuse_unless_nested(const std::string& scope, const CardKey& card, const IntentStore& intents) {
  const auto within = [](const std::string& inner, const std::string& outer) {
    return !outer.empty() && inner.starts_with(outer + "/");
  };
  for (const Lease& other : intents.leases(card)) {
    if (!within(scope, other.scope) && !within(other.scope, scope))
      return refuse(Fault::leased, why::card_leased(card.first, other.holder));
  }
  if (intents.leases(card).size() < kMaxNestedLeases) return std::nullopt;
  return refuse(Fault::leased, why::too_many_leases(card.first, kMaxNestedLeases));
}

Change no_such_lease(const std::string& id, const CardKey& card, const IntentStore& intents) {
  const bool by_hand = std::ranges::count(intents.saved(card).ended_leases, id) > 0;
  return refuse(Fault::not_found, by_hand ? why::lease_ended_by_hand() : why::lease_lost());
}

}  // namespace

Change prepare(const SetCap& request, const RequestContext& context) {
  const CapRequest& asked = request.cap;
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
    change.answer.cards.back().asked_watts = *watts;
    change.edits.emplace_back([key = card.key(), value = *watts, asked, now = context.now](SavedState& state) {
      Intents& cap = state.cards[key].cap;
      cap.temporary.reset();
      if (asked.span) cap.temporary = {value, now.wall + *asked.span, asked.override_policies};
      if (!asked.span) cap.manual = value;
    });
  }
  return change;
}

Change prepare(const ResetCap& request, const RequestContext& context) {
  const auto keys = cards_to_reset(request, context.engine);
  const bool only_leases = request.only == CapSource::Kind::lease;
  Change change;
  for (const std::size_t index : request.cards) change.answer.cards.push_back({index});
  for (const CardKey& key : keys) {
    if (request.drops(CapSource::Kind::lease)) change.ends_leases.push_back(key);
    if (only_leases) continue;
    change.edits.emplace_back([key, request](SavedState& state) {  // The original stays until the card is back at it.
      if (request.drops(CapSource::Kind::manual)) state.cards[key].cap.manual.reset();
      if (request.drops(CapSource::Kind::temporary)) state.cards[key].cap.temporary.reset();
    });
  }
  Reason reason = request.only ? why::one_cap_ended(*request.only) : why::caps_dropped();
  if (only_leases) reason = why::lease_dropped();
  change.on_saved = [context, keys, reason, type = only_leases ? EventType::lease_ended : EventType::cap_cleared] {
    for (const CardKey& key : keys) context.announce(type, key.first, reason);
  };
  return change;
}

Change prepare(const HoldLease& request, const RequestContext& context) {
  const LeaseRequest& terms = request.terms;
  const CardController& card = context.engine.card(request.card);
  IntentStore& intents = context.engine.intents();
  const auto held = intents.lease(card.key(), request.id);
  if (!request.id.empty() && !held) return no_such_lease(request.id, card.key(), intents);
  Lease lease = held ? *held : new_lease(context.actor, terms);
  if (auto refused = held ? std::nullopt : refuse_unless_nested(lease.scope, card.key(), intents)) return *refused;

  const auto watts = terms.watts ? checked_watts(card, *terms.watts, terms.clamp) : lease.cap.value;
  if (!watts) return {{watts.error()}};
  if (terms.ttl_seconds) lease.ttl = from_seconds(*terms.ttl_seconds);
  lease.holder = terms.holder.value_or(lease.holder);
  lease.measuring = terms.measuring.value_or(lease.measuring);
  lease.cap = {*watts, context.now.wall + lease.ttl, terms.override_policies.value_or(lease.cap.override_policies)};

  Change change{.answer = {.cards = {{request.card}}, .lease = lease.id}};
  const bool outranked = !intents.leases(card.key()).empty() && intents.leases(card.key()).back().scope > lease.scope;
  if (!outranked && (!held || held->cap.value != *watts)) change.answer.cards.front().asked_watts = *watts;
  // The lease is not saved, but the way back from it must be.
  if (!held) change.edits.push_back(keep_original(card, intents));
  change.on_saved = [context, key = card.key(), is_new = !held, lease] {
    context.engine.intents().set_lease(key, lease);
    if (is_new) context.announce(EventType::lease_taken, key.first, why::lease_taken(lease.holder));
  };
  return change;
}

Change prepare(const EndLease& request, const RequestContext& context) {
  const CardKey& key = context.engine.card(request.card).key();
  const auto held = context.engine.intents().lease(key, request.id);
  if (!held) return no_such_lease(request.id, key, context.engine.intents());
  return {.on_saved = [context, key, lease = *held] {
    context.engine.intents().drop_lease(key, lease.id);
    context.announce(EventType::lease_ended, key.first, why::lease_ended(lease.holder));
  }};
}

}  // namespace gpuwatt
