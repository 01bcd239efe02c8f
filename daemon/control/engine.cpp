#include "daemon/control/engine.hpp"

#include "daemon/control/moved_cards.hpp"
#include "protocol/wording/caps.hpp"
#include "protocol/wording/policies.hpp"

namespace gpuwatt {
namespace {

constexpr Duration kMinTimeStep = 5s;
constexpr Duration kUnhealthyTimeStep = 1min;
constexpr Duration kTimeProblemSpan = 1min;

}  // namespace

Engine::Engine(ControlSettings settings, SavedState state, Devices& devices, StateStore& store, Recorder& recorder)
    : settings_(std::move(settings)),
      devices_(&devices),
      recorder_(&recorder),
      intents_(std::move(state), store),
      guard_(intents_, recorder) {}

void Engine::take_scans(const std::map<std::string, ScanResult>& by_collector, Instant now) {
  std::vector<std::pair<const std::string*, const DetectedGpu*>> seen;
  for (const auto& [collector, scan] : by_collector) {
    notes_[collector] = scan.note;
    for (const DetectedGpu& found : scan.gpus) seen.emplace_back(&collector, &found);
  }
  std::stable_sort(seen.begin(), seen.end(), [](auto& a, auto& b) { return a.second->gpu->id < b.second->gpu->id; });
  std::vector<const Gpu*> present;
  for (const auto& [collector, found] : seen) {
    if (present.empty() || present.back()->id != found->gpu->id) present.push_back(found->gpu.get());
  }
  for (std::size_t index = 0; index < cards_.size(); ++index) {
    const Gpu& gpu = cards_[index].gpu();
    if (owners_[index].binding && !by_collector.contains(owners_[index].collector) &&
        std::ranges::count(present, gpu.id, &Gpu::id) == 0)
      present.push_back(&gpu);
  }
  std::erase_if(present, [](const Gpu* gpu) { return gpu->simulated || gpu->model.empty(); });
  follow_moves(present, now);

  std::vector<bool> listed(cards_.size() + seen.size());
  for (const auto& [collector, found] : seen) {
    if (const auto index = add_or_update(*collector, *found, now)) listed[*index] = true;
  }
  for (std::size_t index = 0; index < cards_.size(); ++index) {
    Owner& owner = owners_[index];
    if (listed[index] || !owner.binding || !by_collector.contains(owner.collector)) continue;
    owner.binding.reset();
    devices_->detach(index);
    cards_[index].mark_gone(now);
  }
}

void Engine::follow_moves(std::span<const Gpu* const> present, Instant now) {
  auto [moves, doubts] = follow_cards(present, intents_);
  doubts_ = std::move(doubts);
  if (moves.empty()) return;
  recorder_->move(moves);
  for (const GpuMove& move : moves) {
    const Gpu& gpu = **std::ranges::find(present, move.to, &Gpu::id);
    announce(now, EventType::gpu_moved, gpu.id, why::card_moved(gpu.name, move.from));
  }
}

std::optional<std::size_t> Engine::add_or_update(const std::string& collector, const DetectedGpu& found, Instant now) {
  const Gpu& gpu = *found.gpu;
  const auto same_id = [&](const CardController& card) { return card.gpu().id == gpu.id; };
  const std::size_t index = std::ranges::find_if(cards_, same_id) - cards_.begin();
  if (index == cards_.size()) {
    cards_.emplace_back(found.gpu, settings_, intents_, *recorder_);
    owners_.push_back({collector});
    plan_.decisions.emplace_back();
    if (last_step_) announce(now, EventType::gpu_found, gpu.id, why::card_found(gpu.name, index));
  }
  CardController& card = cards_[index];
  Owner& owner = owners_[index];
  if (owner.collector != collector) {
    // A runtime may see a card before its driver's own files appear. Those give more, so they take it over.
    if (owner.binding && gpu.collector != CollectorKind::amdgpu) return std::nullopt;
    owner = {collector};
  }
  if (card.key() != key_of(gpu)) {  // Another model is in the slot, and inherits nothing.
    intents_.end_leases_by_hand(card.key());
    const auto reservation =
        std::exchange(card, CardController(found.gpu, settings_, intents_, *recorder_)).reservation();
    if (reservation) card.reserve(*reservation);
    owner.binding.reset();
  }
  card.update(found, now);
  if (std::exchange(owner.binding, found.binding) == found.binding) return index;
  devices_->attach(index, found);
  card.rebind();
  start_call(index, {}, now);
  return index;
}

void Engine::start_call(std::size_t index, const DeviceCall& call, Instant now) {
  cards_[index].begin(call, decision(index), now);
  devices_->call(index, call);
}

void Engine::start_samples(Instant now, bool only_measured) {
  for (std::size_t index = 0; index < cards_.size(); ++index) {
    if (only_measured && !decision(index).measuring) continue;
    if (cards_[index].sample_now() && owners_[index].binding) start_call(index, {}, now);
  }
}

void Engine::step(Instant now) {
  follow_wall_time(now);
  end_expired_policies(now);
  for (CardController& card : cards_) {
    end_expired(card.key(), now);
    card.check_timeout(now);
  }
  const Facts current = facts(intents_, {}, now);
  plan_ = decide(intents_.policies(), current, memory_);
  for (Curve& curve : plan_.learned) settings_.learn(std::move(curve));
  guard_.take_plan(plan_, current);
  announce_reachability(now);
  for (std::size_t index = 0; index < cards_.size(); ++index) {
    set_targets(index, now);
    if (const auto call = next_call(index, now)) start_call(index, *call, now);
  }
}

void Engine::set_targets(std::size_t index, Instant now) {
  CardController& card = cards_[index];
  Decision& decision = plan_.decisions[index];
  if (decision.restoring && card.reachable() && card.cap().is_at(*decision.target_watts)) {
    intents_.amend(card.key(), [](SavedCard& saved) { saved.cap.original.reset(); });
    decision = {};
  }
  card.set_cap_target(decision, now);
  if (!card.limits_clock()) return;
  card.set_clock_goal(shutting_down_ ? Decision() : decision,
                      shutting_down_ ? Intents() : intents_.saved(card.key()).clock, now);
  intents_.amend(card.key(), [&](SavedCard& saved) { saved.clock_claim = card.clock().claim(); });
}

std::optional<DeviceCall> Engine::next_call(std::size_t index, Instant now) {
  CardController& card = cards_[index];
  if (card.busy()) return std::nullopt;
  if (owners_[index].binding && card.take_postponed_sample()) return DeviceCall();
  if (!card.reachable()) return std::nullopt;
  const auto& reservation = card.reservation();
  for (const Lever lever : kLevers) {
    if (lever == Lever::clock && !card.limits_clock()) continue;
    // A clock limit is lifted at a stop even if that wakes the card.
    const bool lifting = shutting_down_ && lever == Lever::clock && card.clock().busy();
    const bool unread = card.setpoint(lever).state() == Setpoint::State::awaiting_read_back;
    if ((reservation && reservation->wants_read(lever)) || (lifting && unread))
      return DeviceCall{DeviceCall::Kind::read, lever, Wake::yes};
    if (!lifting && !card.write_due(lever, now)) continue;
    if (auto write = prepare_write(index, lever, now)) {
      if (lifting || (reservation && reservation->in_effect())) write->wake = Wake::yes;
      return write;
    }
  }
  return std::nullopt;
}

// The way back is saved before a write, so that it outlives a crash.
std::optional<DeviceCall> Engine::prepare_write(std::size_t index, Lever lever, Instant now) {
  const CardController& card = cards_[index];
  DeviceCall write{DeviceCall::Kind::write, lever};
  if (lever == Lever::clock) {
    write.clock = card.clock().next_write();
    // A limit that no later run could recognise as its own would stay on the card until the next boot.
    const auto& claim = intents_.durable(card.key()).clock_claim;
    const bool saved = claim && claim->found_mhz == write.clock.found_mhz && claim->mhz == write.clock.mhz;
    return saved || write.clock.releases() ? std::optional(write) : std::nullopt;
  }
  write.watts = *card.cap().target();
  if (!card.range() || !guard_.admit(index, card.key(), write.watts)) return std::nullopt;
  intents_.amend(card.key(), [&](SavedCard& saved) {
    if (!saved.cap.original) saved.cap.original = card.cap_to_restore();
  });
  return intents_.saves_shortly(card.key(), now) ? std::nullopt : std::optional(write);
}

void Engine::begin_shutdown() {
  shutting_down_ = true;
  for (CardController& card : cards_) card.clock().retry(false);
}

bool Engine::ready_to_stop(Instant now) const {
  return std::ranges::none_of(cards_, [&](const CardController& card) {
    const bool lifting = card.reachable() && card.clock().busy();
    return card.limits_clock() && (lifting || intents_.saves_shortly(card.key(), now));
  });
}

// "For two hours" is a span of time, so deadlines move with a clock that is set.
void Engine::follow_wall_time(Instant now) {
  const Instant before = std::exchange(last_step_, now).value_or(now);
  if (time_problem_ && now.uptime > time_problem_->first) time_problem_.reset();
  const Duration jump = (now.wall - before.wall) - (now.uptime - before.uptime);
  const Duration size = std::chrono::abs(jump);
  if (size < kMinTimeStep) return;
  intents_.shift_deadlines(jump);
  const Reason reason = why::time_was_set(jump > 0s ? "forward" : "back",
                                          format_duration(std::chrono::round<std::chrono::seconds>(size)));
  announce(now, EventType::clock_step, "", reason);
  if (size >= kUnhealthyTimeStep)
    time_problem_.emplace(now.uptime + kTimeProblemSpan, Problem{ProblemCode::clock_step, reason});
}

void Engine::end_expired(const CardKey& card, Instant now) {
  for (const Lease& lease : std::vector(intents_.leases(card))) {
    if (lease.cap.expires > now.wall) continue;
    intents_.drop_lease(card, lease.id);
    announce(now, EventType::lease_lapsed, card.first, why::lease_lapsed(lease.holder).about(card.first));
  }
  if (const auto timed = intents_.saved(card).cap.temporary; timed && timed->expires <= now.wall) {
    intents_.amend(card, [](SavedCard& saved) { saved.cap.temporary.reset(); });
    announce(now, EventType::cap_expired, card.first, why::cap_expired(timed->value));
  }
  if (const auto timed = intents_.saved(card).clock.temporary; timed && timed->expires <= now.wall)
    intents_.amend(card, [](SavedCard& saved) { saved.clock.temporary.reset(); });
}

void Engine::end_expired_policies(Instant now) {
  const auto& saved = intents_.state().policies;
  for (auto next = saved.begin(); next != saved.end();) {
    const auto& [name, policy] = *next++;
    if (!policy.expires || *policy.expires > now.wall) continue;
    const Policy* ended = intents_.find_policy(name);
    announce(ended != nullptr ? *ended : Policy{name}, EventType::policy_expired, why::policy_expired(name), now);
    intents_.amend([name = name](SavedState& state) { state.policies.erase(name); });
  }
}

void Engine::announce_reachability(Instant now) {
  std::erase_if(unreachable_, [&](const std::string& name) { return intents_.find_policy(name) == nullptr; });
  if (!std::ranges::all_of(cards_, [](const CardController& card) { return card.health().known(); })) return;
  for (std::size_t index = 0; index < plan_.states.size(); ++index) {
    const Policy& policy = intents_.policies()[index];
    const PolicyState& state = plan_.states[index];
    if (!state.reachable && unreachable_.insert(policy.name).second)
      announce(policy, EventType::policy_unreachable, why::policy_unreachable(policy.name, state.reason), now);
    // Whoever switches it off needs no all-clear.
    if (!state.reachable || unreachable_.erase(policy.name) == 0 || !policy.spec.enabled) continue;
    const auto& wording = state.state == PolicyPhase::waiting ? why::policy_stands_down : why::policy_reachable;
    announce(policy, EventType::policy_reachable, wording(policy.name, state.reason), now);
  }
}

Facts Engine::facts(const IntentStore& intents, std::span<const std::size_t> woken, Instant now) const {
  Facts all{
      .now = now, .zone = settings_.zone, .price_per_kwh = settings_.price_at(now.wall), .curves = settings_.curves()};
  all.cards.reserve(cards_.size());
  for (const CardController& card : cards_) all.cards.push_back(card.facts(intents));
  guard_.complete(all);
  for (const std::size_t index : woken) {
    if (all.cards[index].state == GpuState::asleep) all.cards[index].state = GpuState::idle;
  }
  return all;
}

Snapshot Engine::preview(const IntentStore& intents, std::span<const std::size_t> woken, Instant now) const {
  PolicyMemory memory = memory_;
  return snapshot_of(intents, decide(intents.policies(), facts(intents, woken, now), memory), now);
}

Snapshot Engine::snapshot_of(const IntentStore& intents, const Plan& plan, Instant now) const {
  Snapshot snapshot{.problems = intents.problems(now)};
  snapshot.gpus.reserve(cards_.size());
  for (std::size_t index = 0; index < cards_.size(); ++index) {
    snapshot.gpus.emplace_back(cards_[index].view(intents, plan.decisions[index], now)).index = index;
    cards_[index].add_problems(intents, snapshot.problems);
  }
  for (std::size_t index = 0; index < plan.states.size(); ++index)
    snapshot.policies.push_back(intents.policies()[index].reply(plan.states[index]));
  std::ranges::copy(doubts_, std::back_inserter(snapshot.problems));
  for (const auto& [name, note] : notes_) snapshot.collectors.push_back({name, note});
  if (time_problem_) snapshot.problems.push_back(time_problem_->second);
  return snapshot;
}

void Engine::announce(const Policy& policy, EventType type, Reason reason, Instant now, std::string actor) {
  Event event = make_event(now, type, "", std::move(reason).about(policy.name), std::move(actor));
  for (const CardController& card : cards_) {
    if (policy.covers(card.gpu())) event.gpus.push_back(card.gpu().id);
  }
  recorder_->announce(std::move(event));
}

void Engine::announce(Instant now, EventType type, const std::string& gpu, Reason reason) {
  recorder_->announce(make_event(now, type, gpu, std::move(reason)));
}

}  // namespace gpuwatt
