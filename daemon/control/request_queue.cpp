#include "daemon/control/request_queue.hpp"

namespace gpuwatt {
namespace {

constexpr Duration kWriteTimeout = 4s;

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
      for (; advance(entry, now); moved = true) engine_->step(now);
    }
  }
  engine_->intents().save_amendments(now);
  Finished finished;
  for (Entry& entry : entries_) {
    if (entry.phase == Phase::done) finished.emplace_back(std::move(entry.reply), std::move(entry.answer));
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
    const CardController& card = engine_->card(index);
    const bool joins = set != nullptr && set->policy.covers(card.gpu());
    // A dry run wakes a card only if it cannot answer without: if the card's range was never read.
    if (set != nullptr && set->dry_run ? joins && !card.range() : joins || (old != nullptr && old->covers(card.gpu())))
      cards.push_back(index);
  }
  return cards;
}

bool RequestQueue::advance(Entry& entry, Instant now) {
  if (entry.phase == Phase::queued) return reserve(entry, now);
  const RequestContext context{*engine_, entry.request.actor, now};
  if (entry.phase == Phase::reading) return save(entry, context);
  if (entry.phase == Phase::saving) {
    const auto saved = engine_->intents().finish_commit(now);
    return saved && take_effect(entry, *saved, now);
  }
  if (entry.phase == Phase::writing) return finish(entry, context);
  // A rollback should be on the disk before the refusal is heard.
  const auto saving = [&](auto index) { return engine_->intents().saves_shortly(engine_->card(index).key(), now); };
  if (entry.phase == Phase::done || std::ranges::any_of(entry.cards, saving)) return false;
  entry.phase = Phase::done;
  return true;
}

bool RequestQueue::reserve(Entry& entry, Instant now) {
  if (engine_->settings().read_only) {
    entry.answer.refusal = Refusal{
        {Fault::read_only, "the daemon runs with --read-only: restart it without that to change caps or policies"}};
    entry.phase = Phase::done;
    return true;
  }
  // A lease does not lapse while its renewal waits here.
  if (const auto* hold = std::get_if<HoldLease>(&entry.request.change)) {
    const CardKey& key = engine_->card(hold->card).key();
    auto lease = engine_->intents().lease(key);
    if (lease && lease->id == hold->id) lease->cap.expires = now.wall + lease->ttl;
    engine_->intents().set_lease(key, lease);
  }
  entry.cards = cards_of(entry.request);
  if (std::ranges::any_of(entry.cards, [&](auto index) { return engine_->card(index).request.has_value(); }))
    return false;
  const bool sets = asks_for_a_cap(entry.request) || std::holds_alternative<SetPolicy>(entry.request.change);
  for (const std::size_t index : entry.cards) {
    CardController& card = engine_->card(index);
    // Removing something from a card that is not managed is no reason to wake it.
    const bool read = card.gpu().cap_refusal.empty() && (sets || engine_->decision(index).target_watts);
    card.request = {.actor = entry.request.actor, .must_read_cap = read && !is_about_the_clock(entry.request)};
    card.request->must_read_clock =
        card.limits_clock() && (sets || card.clock().claim() || std::holds_alternative<SetClock>(entry.request.change));
    if (const auto* set = std::get_if<SetPolicy>(&entry.request.change)) card.request->policy = set->policy.name;
  }
  entry.phase = Phase::reading;
  return true;
}

bool RequestQueue::save(Entry& entry, const RequestContext& context) {
  IntentStore& intents = engine_->intents();
  for (const std::size_t index : entry.cards) {
    const CardController& card = engine_->card(index);
    if ((card.request->must_read_cap || card.request->must_read_clock) && card.reachable()) return false;
  }
  for (const std::size_t index : entry.cards) {
    const CardKey& key = engine_->card(index).key();
    entry.before[index] = {intents.saved(key), intents.lease(key)};
  }
  Change change = std::visit([&](const auto& asked) { return prepare(asked, context); }, entry.request.change);
  entry.answer = std::move(change.answer);
  entry.on_saved = std::move(change.on_saved);
  if (!intents.state().damage.empty() && sees_to_damage(entry.request) && !entry.answer.dry_run)
    change.edits.emplace_back([](SavedState& state) { state.damage.clear(); });
  if (entry.answer.refusal || change.edits.empty()) return take_effect(entry, {}, context.now);
  const auto started = intents.start_commit(std::move(change.edits), context.now);
  if (!started) return take_effect(entry, started.error(), context.now);
  if (*started) entry.phase = Phase::saving;
  return *started;
}

bool RequestQueue::take_effect(Entry& entry, const Status& saved, Instant now) {
  if (!saved) entry.answer = {Refusal{saved.error()}};
  if (entry.answer.refusal || entry.answer.dry_run) {
    release(entry);
    return true;
  }
  for (const std::size_t index : entry.cards) {
    CardController& card = engine_->card(index);
    card.request->must_read_cap = card.request->must_read_clock = false;
    card.request->saved = true;
    if (std::holds_alternative<SetPolicy>(entry.request.change)) card.clock().retry(false);
  }
  entry.deadline = now.uptime + kWriteTimeout;
  entry.phase = Phase::writing;
  if (entry.on_saved) entry.on_saved();
  return true;
}

bool RequestQueue::settled(std::size_t index) const {
  const CardController& card = engine_->card(index);
  if (card.limits_clock() && card.clock().busy()) return false;
  const auto target = card.cap_target(engine_->decision(index));
  return !target || (card.reachable() && !card.request->must_write && card.cap().is_at(*target));
}

bool RequestQueue::finish(Entry& entry, const RequestContext& context) {
  const auto under_way = [&](std::size_t index) {
    const CardController& card = engine_->card(index);
    // A write that is with the driver has its own timeout, after which the card is unreachable.
    const bool in_time = card.request->writing || card.cap().state() == Reconciler::State::writing ||
                         context.now.uptime < entry.deadline;
    return card.reachable() && !settled(index) && !card.request->failure && in_time;
  };
  if (std::ranges::any_of(entry.cards, under_way)) return false;

  for (CardOutcome& outcome : entry.answer.cards) {
    if (!entry.before.contains(outcome.card)) continue;
    const std::string& id = engine_->card(outcome.card).gpu().id;
    const auto& failure = engine_->card(outcome.card).request->failure;
    if (settled(outcome.card) && (!failure || engine_->card(outcome.card).clock().trouble().empty())) continue;
    const bool sets = asks_for_a_cap(entry.request) || std::holds_alternative<SetClock>(entry.request.change);
    if (failure && failure->fault != Fault::unavailable && sets) {
      outcome.refusal =
          Refusal{{failure->fault, fmt::format("{}: {}. The request was not kept", id, failure->message())}};
      roll_back(entry, outcome.card, context);
      continue;
    }
    outcome.waiting = true;
    const auto watts = engine_->card(outcome.card).request->asked_watts;
    if (watts && std::holds_alternative<SetCap>(entry.request.change))
      context.announce(EventType::cap_pending, id,
                       fmt::format("a cap of {} W is saved, and waits for the card", *watts));
  }
  release(entry);
  return true;
}

void RequestQueue::roll_back(const Entry& entry, std::size_t index, const RequestContext& context) {
  IntentStore& intents = engine_->intents();
  const CardKey& key = engine_->card(index).key();
  const auto& [before, lease] = entry.before.at(index);
  // The original stays, in case the failed write moved the card after all.
  intents.amend(key, [&old = before](SavedCard& saved) {
    saved.cap = {old.cap.temporary, old.cap.manual, saved.cap.original};
    saved.clock = old.clock;
  });
  if (intents.lease(key) && !lease)
    context.announce(EventType::lease_ended, key.first, "the card refused the lease's cap");
  intents.set_lease(key, lease);
}

void RequestQueue::release(Entry& entry) {
  for (const std::size_t index : entry.cards) engine_->card(index).request.reset();
  entry.phase = Phase::answering;
}

}  // namespace gpuwatt
