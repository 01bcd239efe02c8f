#include "daemon/control/engine.hpp"

#include "protocol/wording/caps.hpp"
#include "protocol/wording/policies.hpp"

namespace gpuwatt {
namespace {

constexpr Duration kMinClockStep = 5s;
constexpr Duration kUnhealthyClockStep = 1min;
constexpr Duration kClockProblemSpan = 1min;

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

std::optional<std::size_t> Engine::add_or_update(const std::string& collector, const DetectedGpu& found, Instant now) {
  const Gpu& gpu = *found.gpu;
  const auto same_id = [&](const CardController& card) { return card.gpu().id == gpu.id; };
  const std::size_t index = std::ranges::find_if(cards_, same_id) - cards_.begin();
  if (index == cards_.size()) {
    cards_.emplace_back(found.gpu, settings_, intents_, *recorder_);
    owners_.push_back({collector});
    plan_.decisions.emplace_back();
    if (last_step_) announce(now, EventType::gpu_found, gpu.id, fmt::format("{} is GPU {}", gpu.name, index));
  }
  CardController& card = cards_[index];
  Owner& owner = owners_[index];
  if (owner.collector != collector) {
    // A runtime may see a card before its driver's own files appear. Those give more, so they take it over.
    if (owner.binding && gpu.collector != CollectorKind::amdgpu) return std::nullopt;
    owner = {collector};
  }
  if (card.key() != key_of(gpu)) {  // Another model is in the slot, and inherits nothing.
    intents_.set_lease(card.key(), std::nullopt);
    card.request = std::exchange(card, CardController(found.gpu, settings_, intents_, *recorder_)).request;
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

void Engine::start_reads(Instant now) {
  for (std::size_t index = 0; index < cards_.size(); ++index) {
    CardController& card = cards_[index];
    card.read_due = card.call() && card.call()->kind != DeviceCall::Kind::read;
    if (owners_[index].binding && !card.call()) start_call(index, {}, now);
  }
}

void Engine::step(Instant now) {
  follow_clock(now);
  end_expired_policies(now);
  for (CardController& card : cards_) {
    end_expired(card.key(), now);
    card.check_timeout(now);
  }
  const Facts current = facts(now);
  plan_ = decide(intents_.policies(), current, memory_);
  guard_.take_plan(plan_, current);
  announce_reachability(now);
  for (std::size_t index = 0; index < cards_.size(); ++index) {
    enforce(index, now);
    if (cards_[index].limits_clock()) enforce_clock(index, now);
  }
}

void Engine::enforce(std::size_t index, Instant now) {
  CardController& card = cards_[index];
  Decision& decision = plan_.decisions[index];
  if (decision.restoring && card.reachable() && card.cap().is_at(*decision.target_watts)) {
    intents_.amend(card.key(), [](SavedCard& saved) { saved.cap.original.reset(); });
    decision = {};
  }
  card.set_target(decision, now);
  if (card.call()) return;
  if (owners_[index].binding && std::exchange(card.read_due, false)) return start_call(index, {}, now);
  if (card.request && card.request->must_read_cap && card.reachable())
    return start_call(index, {DeviceCall::Kind::read_cap, Wake::yes}, now);

  const auto watts = card.cap_target(decision);
  if (!card.write_due(card.cap(), now) || !card.range() || !guard_.admit(index, card.key(), *watts)) return;
  intents_.amend(card.key(), [&](SavedCard& saved) {
    if (!saved.cap.original) saved.cap.original = card.cap_to_restore();
  });
  if (intents_.saves_shortly(card.key(), now)) return;  // The way back should outlive a crash.
  start_call(index, {DeviceCall::Kind::write_cap, card.request && card.request->saved ? Wake::yes : Wake::no, *watts},
             now);
}

// It comes after the cap, since on older drivers a cap's write can drop the clock's.
void Engine::enforce_clock(std::size_t index, Instant now) {
  CardController& card = cards_[index];
  const ClockController& clock = card.clock();
  card.set_clock_goal(shutting_down_ ? Decision() : decision(index),
                      shutting_down_ ? Intents() : intents_.saved(card.key()).clock, now);
  intents_.amend(card.key(), [&](SavedCard& saved) { saved.clock_claim = clock.claim(); });
  if (card.call() || !card.reachable()) return;
  const bool unread = clock.setpoint().state() == Reconciler::State::awaiting_read_back;
  if ((card.request && card.request->must_read_clock) || (shutting_down_ && unread && clock.busy()))
    return start_call(index, {DeviceCall::Kind::read_clock, Wake::yes}, now);

  const bool asked = shutting_down_ || (card.request && card.request->saved);
  const bool due = shutting_down_ ? clock.setpoint().needs_write() : card.write_due(clock.setpoint(), now);
  if (!due || (!asked && clock.resting(now))) return;
  const ClockWrite write = clock.next_write();
  // A limit that no later run could recognise as its own would stay on the card until the next boot.
  const auto durable = intents_.durable(card.key()).clock_claim;
  if (!write.releases() && !(durable && durable->found_mhz == write.found_mhz && durable->mhz == write.mhz)) return;
  start_call(index, {DeviceCall::Kind::write_clock, asked ? Wake::yes : Wake::no, 0, write}, now);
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
void Engine::follow_clock(Instant now) {
  const Instant before = std::exchange(last_step_, now).value_or(now);
  if (clock_problem_ && now.uptime > clock_problem_->first) clock_problem_.reset();
  const Duration jump = (now.wall - before.wall) - (now.uptime - before.uptime);
  const Duration size = std::chrono::abs(jump);
  if (size < kMinClockStep) return;
  intents_.shift_deadlines(jump);
  const auto message =
      fmt::format("the clock was set {} by {}: schedules follow it, and temporary caps keep their length",
                  jump > 0s ? "forward" : "back", format_duration(std::chrono::round<std::chrono::seconds>(size)));
  announce(now, EventType::clock_step, "", message);
  if (size >= kUnhealthyClockStep)
    clock_problem_.emplace(now.uptime + kClockProblemSpan, Problem{ProblemCode::clock_step, message});
}

void Engine::end_expired(const CardKey& card, Instant now) {
  if (const auto lease = intents_.lease(card); lease && lease->cap.expires <= now.wall) {
    intents_.set_lease(card, std::nullopt);
    announce(now, EventType::lease_lapsed, card.first, why::lease_lapsed(lease->holder).about(card.first));
  }
  if (const auto timed = intents_.saved(card).cap.temporary; timed && timed->expires <= now.wall) {
    intents_.amend(card, [](SavedCard& saved) { saved.cap.temporary.reset(); });
    announce(now, EventType::cap_expired, card.first, fmt::format("the temporary cap of {} W has ended", timed->value));
  }
  if (const auto timed = intents_.saved(card).clock.temporary; timed && timed->expires <= now.wall)
    intents_.amend(card, [](SavedCard& saved) { saved.clock.temporary.reset(); });
}

void Engine::end_expired_policies(Instant now) {
  const auto& saved = intents_.state().policies;
  for (auto next = saved.begin(); next != saved.end();) {
    const auto& [name, policy] = *next++;
    if (!policy.expires || *policy.expires > now.wall) continue;
    announce(now, EventType::policy_expired, "", why::policy_expired(name).about(name));
    intents_.drop_policy(std::string(name));
  }
}

void Engine::announce_reachability(Instant now) {
  std::erase_if(unreachable_, [&](const std::string& name) { return intents_.find_policy(name) == nullptr; });
  if (!std::ranges::all_of(cards_, [](const CardController& card) { return card.health().known(); })) return;
  for (std::size_t index = 0; index < plan_.states.size(); ++index) {
    const std::string& name = intents_.policies()[index].name;
    const PolicyState& state = plan_.states[index];
    const bool changed = state.reachable ? unreachable_.erase(name) > 0 : unreachable_.insert(name).second;
    if (!changed) continue;
    announce(
        now, state.reachable ? EventType::policy_reachable : EventType::policy_unreachable, "",
        fmt::format("policy {} is {}: {}", name, state.reachable ? "reachable again" : "unreachable", state.reason));
  }
}

Facts Engine::facts(Instant now) const {
  Facts all{.now = now, .zone = settings_.zone, .price_per_kwh = settings_.price_at(now.wall)};
  all.cards.reserve(cards_.size());
  for (const CardController& card : cards_) all.cards.push_back(card.facts(intents_));
  guard_.complete(all);
  return all;
}

Snapshot Engine::snapshot(Instant now) const {
  Snapshot snapshot{.problems = intents_.problems(now)};
  snapshot.gpus.reserve(cards_.size());
  for (std::size_t index = 0; index < cards_.size(); ++index) {
    const CardController& card = cards_[index];
    snapshot.gpus.emplace_back(card.view(intents_, decision(index), now)).index = index;
    if (card.health().known() && card.state() == GpuState::unresponsive)
      snapshot.problems.push_back({ProblemCode::gpu_unresponsive, card.gpu().id + ": " + card.health().trouble()});
    if (card.reachable() && card.heat().overheating())
      snapshot.problems.push_back({ProblemCode::gpu_overheating, card.gpu().id + " " + card.heat().description()});
    if (!card.cap().error().empty())
      snapshot.problems.push_back({ProblemCode::cap_failing, card.gpu().id + ": " + card.cap().error()});
    if (const auto trouble = card.clock().trouble(); !trouble.empty())
      snapshot.problems.push_back({ProblemCode::clock_limit_stopped, card.gpu().id + ": " + trouble});
  }
  for (std::size_t index = 0; index < plan_.states.size(); ++index) {
    snapshot.policies.push_back(intents_.policies()[index].reply(plan_.states[index]));
  }
  for (const auto& [name, note] : notes_) snapshot.collectors.push_back({name, note});
  if (clock_problem_) snapshot.problems.push_back(clock_problem_->second);
  return snapshot;
}

void Engine::announce(Instant now, EventType type, const std::string& gpu, Reason reason) {
  recorder_->announce(make_event(now, type, gpu, std::move(reason)));
}

}  // namespace gpuwatt
