#include "daemon/control/request_queue.hpp"

namespace gpuwatt {
namespace {

bool asks_for_a_cap(const Request& request) {
  const auto* lease = std::get_if<HoldLease>(&request.change);
  return std::holds_alternative<SetCap>(request.change) || (lease != nullptr && lease->terms.watts);
}

bool is_about_the_clock(const Request& request) {
  return std::holds_alternative<SetClock>(request.change) || std::holds_alternative<ResetClock>(request.change);
}

/// Setting or dropping a cap or a policy shows that a person has seen to a damaged file. A lease is a program's doing.
bool sees_to_damage(const Request& request) {
  return !std::holds_alternative<HoldLease>(request.change) && !std::holds_alternative<EndLease>(request.change);
}

}  // namespace

RequestQueue::Finished RequestQueue::step(Instant now) {
  engine_->step(now);
  for (bool moved = true; moved;) {
    moved = false;
    for (Entry& entry : entries_) {
      while (advance(entry, now)) {
        engine_->step(now);
        moved = true;
      }
    }
  }
  engine_->intents().save_amendments(now);
  Finished finished;
  for (Entry& entry : entries_) {
    if (entry.phase == Phase::done) finished.emplace_back(std::move(entry.reply), std::move(entry.change.answer));
  }
  entries_.remove_if([](const Entry& entry) { return entry.phase == Phase::done; });
  return finished;
}

/// The cards that a request may wake and write to.
std::vector<std::size_t> RequestQueue::cards_of(const Request& request) const {
  const auto* change = &request.change;
  if (const auto* set = std::get_if<SetCap>(change)) return set->cards;
  if (const auto* reset = std::get_if<ResetCap>(change)) return reset->cards;
  if (const auto* end = std::get_if<EndLease>(change)) return {end->card};
  if (const auto* set = std::get_if<SetClock>(change)) return {set->card};
  if (const auto* reset = std::get_if<ResetClock>(change)) return {reset->card};
  const auto* hold = std::get_if<HoldLease>(change);  // A plain renewal moves nothing, so it need not queue.
  if (hold != nullptr && (hold->terms.watts || hold->terms.override_policies)) return {hold->card};
  const auto* set = std::get_if<SetPolicy>(change);
  const auto* remove = std::get_if<RemovePolicy>(change);
  std::vector<std::size_t> cards;
  if (set == nullptr && remove == nullptr) return cards;
  const Policy* old = engine_->intents().find_policy(set != nullptr ? set->policy.name : remove->name);
  for (std::size_t index = 0; index < engine_->size(); ++index) {
    const Gpu& gpu = engine_->card(index).gpu();
    if ((set != nullptr && set->policy.covers(gpu)) || (old != nullptr && old->covers(gpu))) cards.push_back(index);
  }
  return cards;
}

RequestContext RequestQueue::context_of(const Entry& entry, Instant now) const {
  return {*engine_, entry.request.actor, now, cards_of(entry.request)};
}

void RequestQueue::enter(Entry& entry, Phase phase, Instant now) {
  // By phase. Reading allows for a sample and two reads that each take their longest. Saving ends by its own timeout.
  constexpr std::array<Duration, 6> kSpans{1min, 20s, 5s, 4s, 1s, 0s};
  entry.phase = phase;
  entry.deadline = now.uptime + kSpans[static_cast<std::size_t>(phase)];
}

bool RequestQueue::advance(Entry& entry, Instant now) {
  if (!entry.deadline) enter(entry, Phase::queued, now);
  const Phase phase = entry.phase;
  const bool overdue = now.uptime >= entry.deadline;
  if (phase == Phase::queued) reserve(entry, overdue, now);
  if (phase == Phase::reading) save(entry, overdue, now);
  if (phase == Phase::saving) {
    if (const auto saved = engine_->intents().finish_commit(now)) take_effect(entry, *saved, now);
  }
  if (phase == Phase::writing) await_writes(entry, overdue, now);
  if (phase == Phase::answering) {
    // A rollback should be on the disk before the refusal is heard.
    const auto saving = [&](auto& card) {
      return engine_->intents().saves_shortly(engine_->card(card.first).key(), now);
    };
    if (overdue || std::ranges::none_of(entry.reserved, saving)) enter(entry, Phase::done, now);
  }
  return entry.phase != phase;
}

void RequestQueue::reserve(Entry& entry, bool overdue, Instant now) {
  const Request& request = entry.request;
  if (engine_->settings().read_only || overdue) {
    entry.change = overdue ? refuse(Fault::unavailable, why::card_reserved())
                           : refuse(Fault::read_only, why::change_needs_restart());
    return enter(entry, Phase::done, now);
  }
  // A lease does not lapse while its renewal waits here.
  if (const auto* hold = std::get_if<HoldLease>(&request.change)) {
    const CardKey& key = engine_->card(hold->card).key();
    if (auto lease = engine_->intents().lease(key, hold->id)) {
      lease->cap.expires = now.wall + lease->ttl;
      engine_->intents().set_lease(key, *lease);
    }
  }
  auto cards = cards_of(request);
  // A dry run wakes a card only if it cannot answer without: if the card's range was never read.
  if (request.dry_run) std::erase_if(cards, [&](auto index) { return engine_->card(index).range().has_value(); });
  if (std::ranges::any_of(cards, [&](auto index) { return engine_->card(index).reservation().has_value(); })) return;
  const auto* policy = std::get_if<SetPolicy>(&request.change);
  const bool sets = asks_for_a_cap(request) || policy != nullptr;
  for (const std::size_t index : cards) {
    CardController& card = engine_->card(index);
    std::set<Lever> to_read;
    // Removing something from a card that is not managed is no reason to wake it.
    if (card.gpu().cap_refusal.empty() && (sets || engine_->decision(index).target_watts) &&
        !is_about_the_clock(request))
      to_read.insert(Lever::cap);
    if (card.limits_clock() && (sets || card.clock().claim() || std::holds_alternative<SetClock>(request.change)))
      to_read.insert(Lever::clock);
    card.reserve({request.actor, policy != nullptr ? policy->policy.name : "", std::move(to_read)});
    entry.reserved[index] = {};
  }
  enter(entry, Phase::reading, now);
}

void RequestQueue::save(Entry& entry, bool overdue, Instant now) {
  IntentStore& intents = engine_->intents();
  const auto* hold = std::get_if<HoldLease>(&entry.request.change);
  for (auto& [index, before] : entry.reserved) {
    const CardController& card = engine_->card(index);
    if (card.reservation()->reading() && card.reachable() && !overdue) return;
    before = {intents.saved(card.key()), hold != nullptr ? intents.lease(card.key(), hold->id) : std::nullopt};
  }
  const RequestContext context = context_of(entry, now);
  Change& change = entry.change;
  change = std::visit([&](const auto& asked) { return prepare(asked, context); }, entry.request.change);
  if (change.answer.refusal) return release(entry, now);
  if (entry.request.dry_run) {
    IntentStore changed = intents;
    for (const auto& edit : change.edits) changed.amend(edit);
    for (const CardKey& card : change.ends_leases) changed.end_leases_by_hand(card);
    change.answer.preview = std::make_shared<Snapshot>(engine_->preview(changed, context.cards, now));
    return release(entry, now);
  }
  if (!intents.state().damage.empty() && sees_to_damage(entry.request))
    change.edits.emplace_back([](SavedState& state) { state.damage.clear(); });
  if (change.edits.empty()) return take_effect(entry, {}, now);
  const auto started = intents.start_commit(std::move(change.edits), now);
  if (!started) return take_effect(entry, started.error(), now);
  if (*started) enter(entry, Phase::saving, now);
}

void RequestQueue::take_effect(Entry& entry, const Status& saved, Instant now) {
  Change& change = entry.change;
  if (!saved) {
    change.answer = {Refusal{saved.error()}};
    return release(entry, now);
  }
  for (const auto& [index, before] : entry.reserved) {
    CardController& card = engine_->card(index);
    const auto outcome = std::ranges::find(change.answer.cards, index, &CardOutcome::card);
    card.take_effect(outcome != change.answer.cards.end() ? outcome->asked_watts : std::nullopt);
    if (std::holds_alternative<SetPolicy>(entry.request.change)) card.clock().retry(false);
  }
  for (const CardKey& card : change.ends_leases) engine_->intents().end_leases_by_hand(card);
  if (change.on_saved) change.on_saved();
  enter(entry, Phase::writing, now);
}

bool RequestQueue::settled(std::size_t index) const {
  const CardController& card = engine_->card(index);
  if (card.limits_clock() && card.clock().busy()) return false;
  const auto target = card.cap().target();
  return !target || (card.reachable() && !card.cap().forced() && card.cap().is_at(*target));
}

void RequestQueue::await_writes(Entry& entry, bool overdue, Instant now) {
  for (const auto& [index, before] : entry.reserved) {
    const CardController& card = engine_->card(index);
    // A write that is with the driver has its own timeout, after which the card is unreachable.
    const bool in_time = !overdue || card.reservation()->writing() || card.cap().state() == Setpoint::State::writing;
    if (card.reachable() && !settled(index) && !card.reservation()->failure() && in_time) return;
  }
  for (CardOutcome& outcome : entry.change.answer.cards) {
    if (!entry.reserved.contains(outcome.card)) continue;
    const CardController& card = engine_->card(outcome.card);
    const auto& failure = card.reservation()->failure();
    if (settled(outcome.card) && (!failure || card.clock().trouble().empty())) continue;
    const bool sets = asks_for_a_cap(entry.request) || std::holds_alternative<SetClock>(entry.request.change);
    if (failure && failure->fault != Fault::unavailable && sets) {
      outcome.refusal = Refusal{{failure->fault, why::request_not_kept(card.gpu().id, failure->reason)}};
      roll_back(entry, outcome.card, now);
      continue;
    }
    outcome.waiting = true;
    if (std::holds_alternative<SetCap>(entry.request.change))
      context_of(entry, now)
          .announce(EventType::cap_pending, card.gpu().id, why::cap_waits_for_card(*outcome.asked_watts));
  }
  release(entry, now);
}

void RequestQueue::roll_back(const Entry& entry, std::size_t index, Instant now) {
  IntentStore& intents = engine_->intents();
  const CardKey& key = engine_->card(index).key();
  const Before& before = entry.reserved.at(index);
  // The original stays, in case the failed write moved the card after all.
  intents.amend(key, [&](SavedCard& saved) {
    saved.cap = {before.saved.cap.temporary, before.saved.cap.manual, saved.cap.original};
    saved.clock = before.saved.clock;
  });
  const auto lease = intents.lease(key, entry.change.answer.lease);
  if (!lease) return;
  if (before.lease) {
    Lease kept = *before.lease;
    kept.cap.expires = lease->cap.expires;  // It may have been renewed meanwhile.
    return intents.set_lease(key, kept);
  }
  intents.drop_lease(key, lease->id);
  context_of(entry, now).announce(EventType::lease_ended, key.first, why::lease_refused());
}

void RequestQueue::release(Entry& entry, Instant now) {
  for (const auto& [index, before] : entry.reserved) engine_->card(index).release();
  enter(entry, Phase::answering, now);
}

}  // namespace gpuwatt
