#include "daemon/control/card_controller.hpp"

namespace gpuwatt {

CardController::CardController(std::shared_ptr<const Gpu> gpu, const ControlSettings& settings,
                               const IntentStore& intents, Recorder& recorder)
    : gpu_(std::move(gpu)),
      key_(key_of(*gpu_)),
      settings_(&settings),
      recorder_(&recorder),
      clock_(gpu_->id, intents.saved(key_).clock_claim, recorder),
      energy_(settings.interval) {}

std::optional<int> CardController::cap_target(const Decision& decision) const {
  const auto limits = range();
  return limits && decision.target_watts ? limits->cap_for(*decision.target_watts) : decision.target_watts;
}

bool CardController::write_due(Lever lever, Instant now) const {
  if (!setpoint(lever).needs_write() || busy() || !reachable()) return false;
  if (reservation_ && reservation_->in_effect()) return !reservation_->failure();
  return state() != GpuState::asleep && !setpoint(lever).pauses(now);
}

void CardController::update(const DetectedGpu& found, Instant now) {
  gpu_ = found.gpu;
  work_.take_holders(found.processes, gpu_->unseen.empty(), now);
}

void CardController::rebind() {
  call_.under_way.reset();
  if (reservation_) reservation_->finish_write(std::nullopt);
  cap_.rebind();
  clock_.rebind();
  energy_.interrupt();
}

void CardController::mark_gone(Instant now) {
  rebind();
  work_.take_holders({}, true, now);
  enter(GpuState::gone, why::driver_dropped_card(), now);
}

void CardController::set_cap_target(const Decision& decision, Instant now) {
  if (!std::exchange(fit_announced_, decision.fitted) && decision.fitted)
    announce(now, EventType::cap_fitted, decision.warning);
  original_watts_ = decision.original_watts;
  cap_.set_target(cap_target(decision));
}

void CardController::set_clock_goal(const Decision& decision, const Intents& intents, Instant now) {
  ClockGoal goal{.mhz = intents.temporary ? intents.temporary->value : intents.manual};
  if (cap_target(decision) != decision.target_watts) goal.watts = decision.target_watts;
  const bool by_policy = goal.watts && decision.source.kind == CapSource::Kind::policy;
  const bool requested = reservation_ && reservation_->in_effect();
  clock_.set_goal(goal, by_policy ? decision.source.text() : (requested ? reservation_->actor() : "daemon"), now);
}

void CardController::take_effect(std::optional<int> asked_watts) {
  reservation_->take_effect(asked_watts);
  if (!asked_watts) return;
  cap_.force_write();
  clock_.retry(true);
}

void CardController::release() {
  reservation_.reset();
  cap_.force_write(false);
}

bool CardController::sample_now() {
  call_.sample_waits = busy() && call_.under_way->kind != DeviceCall::Kind::sample;
  return !busy();
}

void CardController::begin(const DeviceCall& call, const Decision& decision, Instant now) {
  call_.under_way = call;
  call_.began = now.uptime;
  if (call.kind != DeviceCall::Kind::write) return;
  if (reservation_) reservation_->begin_write();
  if (call.lever == Lever::clock) return clock_.begin_write(call.clock);
  cap_.begin_write(call.watts);
  call_.decision = decision;
}

void CardController::check_timeout(Instant now) {
  if (!busy()) return;
  const bool waking = state() == GpuState::asleep && call_.under_way->wake == Wake::yes;
  const auto timeout = waking ? kMaxCallTimeout : std::clamp(2 * call_.last_span, kCallTimeout, kMaxCallTimeout);
  if (now.uptime - call_.began >= timeout) enter(GpuState::unresponsive, why::card_call_hangs(), now);
}

void CardController::finish(const CallResult& result) {
  const DeviceCall call = *std::exchange(call_.under_way, std::nullopt);
  const Instant now = result.finished;
  call_.last_span = now.uptime - call_.began;
  if (call.kind == DeviceCall::Kind::sample) return finish_sample(std::get<Reading>(result.value), now);
  if (call.kind == DeviceCall::Kind::read) return finish_read(call.lever, result);
  const auto error = call.lever == Lever::cap
                         ? finish_cap_write(call.watts, std::get<Result<CapReading>>(result.value), now)
                         : clock_.finish_write(call.clock, std::get<Result<ClockReading>>(result.value), now);
  if (reservation_) reservation_->finish_write(error);
}

void CardController::enter(GpuState state, const Reason& trouble, Instant now) {
  if (const auto event = health_.enter(state, trouble))
    announce(now, *event, reachable() ? why::card_answers_again() : why::card_down(state, trouble));
  if (state != GpuState::active) {
    energy_.interrupt();
    clock_.interrupt();
  }
  if (!reachable() || state == GpuState::asleep) {
    cap_.suspect_reset();
    clock_.suspect_loss();
  }
  if (reachable()) return;
  sample_ = {};
  overshoot_ = {};
  work_.take_sample(*gpu_, state, sample_, caps_.limits, now);
  sampled_.reset();
}

void CardController::take_limits(const CapReading& reading, Instant now) {
  CapReading& limits = caps_.limits;
  // A cap that moves by itself means a reset. On older drivers, one that crosses the default drops the ceiling too.
  const bool writing = cap_.state() == Setpoint::State::writing;
  const bool moved = reading.watts && caps_.latest.watts && reading.watts != caps_.latest.watts;
  if (moved && (!writing || std::max(reading.watts, caps_.latest.watts) > limits.default_watts)) clock_.suspect_loss();
  caps_.latest = reading;
  caps_.read_at = now.uptime;
  if (reading.min_watts) limits.min_watts = reading.min_watts;
  if (reading.max_watts) limits.max_watts = reading.max_watts;
  if (reading.default_watts) limits.default_watts = reading.default_watts;
  limits.watts = std::max(limits.watts, reading.watts);  // Bounds the range of a card that gives no maximum.
  limits.survives_sleep = reading.survives_sleep;
  if (!caps_.first && range()) caps_.first = limits;
}

void CardController::take_cap(const CapReading& reading, Instant now) {
  const auto old_watts = caps_.latest.watts;
  // On a managed card, the write that puts the cap back tells of it.
  if (!cap_.target() && !cap_.unconfirmed() && old_watts && reading.watts && reading.watts != old_watts) {
    Event event = make_event(now, EventType::cap_changed_outside, gpu_->id,
                             why::cap_changed_outside(*old_watts, *reading.watts), "outside");
    event.old_watts = old_watts;
    event.new_watts = reading.watts;
    recorder_->announce(std::move(event));
  }
  take_limits(reading, now);
  cap_.observe(reading.watts);
}

void CardController::finish_sample(const Reading& reading, Instant now) {
  const bool rested = health_.rests();
  enter(reading.state, reading.trouble, now);
  if (!reachable()) return;
  if (reading.cap) take_cap(*reading.cap, now);
  if (reading.clock) clock_.take_reading(*reading.clock, now);
  sample_ = reading.sample;
  const bool follows = std::exchange(sampled_, now).has_value();
  CapReading limits = caps_.limits;
  limits.watts = clock_.goal().watts ? clock_.goal().watts : caps_.latest.watts;
  work_.take_sample(*gpu_, state(), sample_, limits, now);
  if (limits_clock() && state() == GpuState::active) clock_.take_sample(sample_, work_.working(), now);
  recorder_->record(gpu_,
                    {.time = now.wall,
                     .sample = sample_,
                     .cap_watts = reading.cap ? reading.cap->watts : std::nullopt,
                     .energy_joules = state() == GpuState::active ? energy_.add(now.uptime, sample_) : std::nullopt,
                     .clock_limit_mhz = reading.clock ? clock_.limit_mhz() : std::nullopt,
                     .clock_target_watts = clock_.goal().watts,
                     .rested = follows && (rested || health_.rests()),
                     .own_watts = original_watts_ ? original_watts_ : caps_.limits.default_watts},
                    work_);
  if (overshoot_.update(cap_.held(), sample_.power_watts, now))
    announce(now, EventType::power_over_cap, overshoot_.reason());
  if (const auto event = heat_.update(*gpu_, state(), sample_)) announce(now, *event, heat_.reason());
}

void CardController::finish_read(Lever lever, const CallResult& result) {
  const Instant now = result.finished;
  const auto* cap = std::get_if<Result<CapReading>>(&result.value);
  const auto* clock = std::get_if<Result<ClockReading>>(&result.value);
  std::optional<Error> error;
  if (cap != nullptr ? !*cap : !*clock) error = cap != nullptr ? cap->error() : clock->error();
  if (error && error->fault == Fault::unavailable) {
    enter(GpuState::unresponsive, std::exchange(error, std::nullopt)->reason, now);
  } else {
    // It is awake now, whatever it was. Its sensors come with the next sample.
    if (state() != GpuState::active) enter(health_.sleeps() ? GpuState::idle : GpuState::active, {}, now);
    if (cap != nullptr && *cap) take_cap(**cap, now);
    if (clock != nullptr) clock_.take_reading(*clock, now);
  }
  // A clock that cannot be read is no reason to refuse a cap.
  if (reservation_) reservation_->finish_read(lever, lever == Lever::cap ? error : std::nullopt);
}

std::optional<Error> CardController::finish_cap_write(int watts, const Result<CapReading>& result, Instant now) {
  using Cause = Setpoint::Cause;
  const CapSource::Kind kind = call_.decision.source.kind;
  Cause cause =
      kind == CapSource::Kind::manual || kind == CapSource::Kind::temporary ? Cause::saved_intent : Cause::other;
  if (reservation_ && reservation_->writing()) cause = Cause::request;
  const auto old_watts = caps_.latest.watts;
  if (result) take_limits(*result, now);
  const auto written = cap_.finish_write(watts, result ? Result(result->watts) : result.error(), cause, now);
  if (written.first_failure) announce(now, EventType::cap_failed, written.error->reason);
  if (written.error) return written.error;
  overshoot_ = {};
  recorder_->announce(cap_event(old_watts, watts, written, now));
  call_.last_source = call_.decision.source;
  return std::nullopt;
}

Event CardController::cap_event(std::optional<int> old_watts, int watts, const Setpoint::WriteResult& written,
                                Instant now) const {
  using Kind = CapSource::Kind;
  const CapSource& source = call_.decision.source;
  const CapSource& before = call_.last_source;
  Reason cause = call_.decision.reason;
  if (source.kind == Kind::policy) cause = why::by_policy(source.policy, cause);
  const bool saved = source.kind == Kind::manual || source.kind == Kind::temporary;
  if (saved && before.kind > source.kind && !written.forced) {
    const Reason cap = source.kind == Kind::manual ? why::manual_cap() : why::temporary_cap();
    cause =
        before.kind == Kind::policy ? why::policy_let_go(before.policy, cap) : why::timed_cap_let_go(before.kind, cap);
  }
  const bool requested = reservation_ && reservation_->writing();
  if (written.forced && requested && reservation_->asked_watts() != watts)
    cause = why::other_cap_asked(cause, *reservation_->asked_watts());

  Event event = make_event(now, written.forced ? EventType::cap_set : EventType::cap_changed, gpu_->id, {});
  event.old_watts = old_watts;
  event.new_watts = watts;
  if (written.reapplied) {
    event.type = EventType::cap_reapplied;
    event.reason = old_watts ? why::cap_reapplied(*old_watts, watts, cause) : why::unknown_cap_reapplied(watts, cause);
    return event;
  }
  event.reason = old_watts ? why::cap_written(*old_watts, watts, cause) : why::unknown_cap_written(watts, cause);
  if (source.kind == Kind::policy) event.actor = source.text();
  // A request that only uncovers a cap which someone else set, as by removing a policy, does not get the credit for it.
  if (requested && (written.forced || source.kind == Kind::none ||
                    (source.kind == Kind::policy && source.policy == reservation_->policy())))
    event.actor = reservation_->actor();
  return event;
}

void CardController::announce(Instant now, EventType type, Reason reason) {
  recorder_->announce(make_event(now, type, gpu_->id, std::move(reason)));
}

}  // namespace gpuwatt
