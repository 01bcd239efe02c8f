#include "daemon/control/card_controller.hpp"

namespace gpuwatt {
namespace {

constexpr Duration kCallTimeout = 3s;
constexpr Duration kMaxCallTimeout = 6s;  // Waking takes seconds, and so does a power reading on some old cards.
constexpr double kOvershootRatio = 1.1;
constexpr double kOvershootWatts = 5;
constexpr Duration kOvershootSpan = 5s;  // The power reading is an average, and trails a new cap.

}  // namespace

CardController::CardController(std::shared_ptr<const Gpu> gpu, const ControlSettings& settings,
                               const IntentStore& intents, Recorder& recorder)
    : gpu_(std::move(gpu)),
      key_(key_of(*gpu_)),
      settings_(&settings),
      recorder_(&recorder),
      clock_(gpu_->id, intents.saved(key_).clock_claim, recorder),
      energy_(settings.interval) {}

std::string CardController::refusal() const {
  if (settings_->read_only) return "the daemon runs with --read-only";
  if (!gpu_->cap_refusal.empty() || !cap_read_at_) return gpu_->cap_refusal.sentence();
  const auto limits = range();
  if (!limits) return "the driver gives no usable range for this card's cap";
  if (limits->lowest_watts < limits->highest_watts) return {};
  return fmt::format("this card has no usable range: its minimum and maximum are both {} W", limits->highest_watts);
}

std::optional<int> CardController::cap_target(const Decision& decision) const {
  const auto limits = range();
  return limits && decision.target_watts ? limits->cap_for(*decision.target_watts) : decision.target_watts;
}

std::optional<int> CardController::worst_case_watts() const {
  const auto watts = cap_.value() ? std::max(cap_.value(), cap_.unconfirmed()) : limits_.max_watts;
  // A hang ends in a reset. A reset, a rebind, and on some cards sleep, put the cap back to its default.
  const bool may_reset = !reachable() || (state() == GpuState::asleep && !limits_.survives_sleep);
  return may_reset ? std::max(watts, fallback_watts()) : watts;
}

bool CardController::write_due(const Reconciler& setpoint, Instant now) const {
  if (!setpoint.needs_write() || call_ || !reachable()) return false;
  if (request && request->saved) return !request->failure;
  return state() != GpuState::asleep && !setpoint.backing_off(now);
}

void CardController::update(const DetectedGpu& found, Instant now) {
  gpu_ = found.gpu;
  work_.take_holders(found.processes, gpu_->unseen.empty(), now);
}

void CardController::rebind() {
  call_.reset();
  cap_.rebind();
  clock_.rebind();
  energy_.interrupt();
}

void CardController::mark_gone(Instant now) {
  rebind();
  work_.take_holders({}, true, now);
  enter(GpuState::gone, "its driver no longer lists it", now);
}

void CardController::set_target(const Decision& decision, Instant now) {
  if (!std::exchange(fit_announced_, decision.fitted) && decision.fitted)
    announce(now, EventType::cap_fitted, decision.warning);
  cap_.set_target(cap_target(decision), request && request->must_write);
}

void CardController::begin(const DeviceCall& call, const Decision& decision, Instant now) {
  call_ = call;
  call_began_ = now.uptime;
  if (call.kind == DeviceCall::Kind::write_clock) {
    clock_.begin_write(call.clock);
  } else if (call.kind == DeviceCall::Kind::write_cap) {
    cap_.begin_write(call.watts);
    written_for_ = decision;
  } else {
    return;
  }
  if (request) request->writing = request->saved;
}

void CardController::check_timeout(Instant now) {
  if (!call_) return;
  const bool waking = state() == GpuState::asleep && call_->wake == Wake::yes;
  const auto timeout = waking ? kMaxCallTimeout : std::clamp(2 * last_call_span_, kCallTimeout, kMaxCallTimeout);
  if (now.uptime - call_began_ >= timeout) enter(GpuState::unresponsive, "a call to its driver has not returned", now);
}

void CardController::finish(const CallResult& result) {
  const DeviceCall call = *std::exchange(call_, std::nullopt);
  last_call_span_ = result.finished.uptime - call_began_;
  if (call.kind == DeviceCall::Kind::read) return finish_read(std::get<Reading>(result.value), result.finished);
  if (const auto* clock = std::get_if<Result<ClockReading>>(&result.value))
    return finish_clock_call(call, *clock, result.finished);
  const auto& reading = std::get<Result<CapReading>>(result.value);
  if (call.kind == DeviceCall::Kind::read_cap) return finish_cap_read(reading, result.finished);
  finish_write(call, reading, result.finished);
}

void CardController::enter(GpuState state, const std::string& trouble, Instant now) {
  if (const auto event = health_.enter(state, trouble))
    announce(now, *event, reachable() ? "answers again" : fmt::format("{}: {}", state, trouble));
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
  work_.take_sample(*gpu_, state, sample_, limits_, now);
  sampled_.reset();
}

void CardController::take_limits(const CapReading& reading, Instant now) {
  // A cap that moves by itself means a reset. On older drivers, one that crosses the default drops the ceiling too.
  const bool writing = cap_.state() == Reconciler::State::writing;
  const bool moved = reading.watts && reading_.watts && reading.watts != reading_.watts;
  if (moved && (!writing || std::max(reading.watts, reading_.watts) > limits_.default_watts)) clock_.suspect_loss();
  reading_ = reading;
  cap_read_at_ = now.uptime;
  if (reading.min_watts) limits_.min_watts = reading.min_watts;
  if (reading.max_watts) limits_.max_watts = reading.max_watts;
  if (reading.default_watts) limits_.default_watts = reading.default_watts;
  limits_.watts = std::max(limits_.watts, reading.watts);  // Bounds the range of a card that gives no maximum.
  limits_.survives_sleep = reading.survives_sleep;
  if (!first_limits_ && range()) first_limits_ = limits_;
}

void CardController::finish_read(const Reading& reading, Instant now) {
  enter(reading.state, reading.trouble, now);
  if (!reachable()) return;
  if (reading.cap) {
    take_limits(*reading.cap, now);
    cap_.observe(reading.cap->watts);
  }
  if (reading.clock) clock_.take_reading(*reading.clock, now);
  if (limits_clock() && state() == GpuState::active) clock_.take_sample(reading.sample, now);
  sample_ = reading.sample;
  sampled_ = now;
  work_.take_sample(*gpu_, state(), sample_, limits_, now);
  recorder_->record(gpu_,
                    {now.wall, sample_, reading.cap ? reading.cap->watts : std::nullopt,
                     state() == GpuState::active ? energy_.add(now.uptime, sample_) : std::nullopt,
                     reading.clock ? clock_.limit_mhz() : std::nullopt, clock_.goal().watts},
                    work_);
  watch_overshoot(now);
  if (const auto event = heat_.update(*gpu_, state(), sample_)) announce(now, *event, heat_.description());
}

void CardController::finish_cap_read(const Result<CapReading>& result, Instant now) {
  if (result) {
    // It is awake now, whatever it was. Its sensors come with the next sample.
    if (state() != GpuState::active) enter(health_.sleeps() ? GpuState::idle : GpuState::active, "", now);
    take_limits(*result, now);
    cap_.observe(result->watts);
  } else if (result.error().fault == Fault::unavailable) {
    enter(GpuState::unresponsive, result.error().message(), now);
  }
  if (!request) return;
  request->must_read_cap = false;
  if (!result && reachable()) request->failure = result.error();
}

void CardController::finish_write(const DeviceCall& call, const Result<CapReading>& result, Instant now) {
  const Decision& decision = written_for_;
  using Cause = Reconciler::Cause;
  const CapSource& source = decision.source;
  const bool requested = request && std::exchange(request->writing, false);
  const bool saved = source.kind == CapSource::Kind::manual || source.kind == CapSource::Kind::temporary;
  const auto old_watts = reading_.watts;
  if (result) take_limits(*result, now);
  const auto outcome =
      cap_.finish_write(call.watts, result ? Result(result->watts) : result.error(),
                        requested ? Cause::request : (saved ? Cause::saved_intent : Cause::other), now);
  if (requested) request->failure = outcome.error;
  if (outcome.first_refusal) announce(now, EventType::cap_failed, outcome.error->message());
  if (outcome.error) return;
  over_cap_since_.reset();

  const bool by_policy = source.kind == CapSource::Kind::policy;
  const auto was = old_watts ? fmt::format("{} W", *old_watts) : "an unknown cap";
  const auto why = by_policy ? fmt::format("policy {}, {}", source.policy, decision.reason) : decision.reason;
  Event event = make_event(now, EventType::cap_changed, gpu_->id, fmt::format("{} to {} W: {}", was, call.watts, why));
  event.old_watts = old_watts;
  event.new_watts = call.watts;
  if (outcome.reapplied) {
    event.type = EventType::cap_reapplied;
    event.reason = fmt::format("found at {} and put back to {} W: {}", was, call.watts, why);
  } else if (by_policy) {
    event.actor = source.text();
  }
  if (requested) {
    credit_request(event);
    request->must_write = false;
  }
  recorder_->announce(std::move(event));
}

/// A request that only uncovers a cap which someone else set, as by removing a policy, does not get the credit for it.
void CardController::credit_request(Event& event) const {
  const CapSource& source = written_for_.source;
  const bool own_policy = source.kind == CapSource::Kind::policy && source.policy == request->policy;
  if (request->must_write || own_policy || source.kind == CapSource::Kind::none) event.actor = request->actor;
  if (!request->must_write) return;
  event.type = EventType::cap_set;
  if (request->asked_watts != event.new_watts)
    event.reason = fmt::format("{}; {} W was asked for", event.reason, *request->asked_watts);
}

void CardController::watch_overshoot(Instant now) {
  const auto held = cap_.held();
  const auto& power = sample_.power_watts;
  if (!held || !power || *power <= *held * kOvershootRatio + kOvershootWatts) {
    over_cap_since_.reset();
    overshoot_announced_ = false;
    return;
  }
  if (!over_cap_since_) over_cap_since_ = now.uptime;
  if (now.uptime - *over_cap_since_ < kOvershootSpan || std::exchange(overshoot_announced_, true)) return;
  announce(now, EventType::power_over_cap,
           fmt::format("draws {:.0f} W although its cap reads {} W; setting the cap again rewrites it", *power, *held));
}

void CardController::announce(Instant now, EventType type, Reason reason) {
  recorder_->announce(make_event(now, type, gpu_->id, std::move(reason)));
}

CardFacts CardController::facts(const IntentStore& intents) const {
  return {.gpu = gpu_.get(),
          .state = state(),
          .refusal = refusal(),
          .writes_fail = cap_.refusals() > 0,
          .sleeps = health_.sleeps(),
          .range = range(),
          .first_range = first_limits_ ? range_for(*first_limits_) : std::nullopt,
          .cap_watts = reading_.watts,
          .worst_case_watts = worst_case_watts(),
          .fallback_watts = fallback_watts(),
          .sampled_at = sampled_ ? sampled_->uptime : Duration(),
          .sample = sample_,
          .working = work_.working(),
          .processes = work_.holders(),
          .intents = intents.saved(key_).cap,
          .lease = intents.lease(key_),
          .clock_shortfall = clock_.shortfall()};
}

GpuView CardController::view(const IntentStore& intents, const Decision& decision, Instant now) const {
  GpuView view{0,
               gpu_,
               state(),
               health_.trouble(),
               {},
               {},
               energy_.total_joules(),
               work_.holders(),
               intents.lease(key_),
               cap_.counters()};
  // After the machine or the daemon was suspended, the latest sample is an old one.
  if (sampled_ && now.uptime - sampled_->uptime <= 2 * settings_->interval + kMaxCallTimeout) {
    view.sampled = sampled_->wall;
    view.sample = sample_;
    view.working = work_.working();
    view.idle_since = work_.idle_since();
  }
  const Intents asked = intents.saved(key_).cap;
  const auto timed = view.lease ? view.lease->cap : asked.temporary;
  const bool fresh = cap_read_at_ && now.uptime - *cap_read_at_ <= 2 * settings_->interval + kCallTimeout;
  const std::string why_not = refusal();
  view.cap = {.watts = reachable() && fresh ? reading_.watts : std::nullopt,
              .target_watts = decision.target_watts,
              .in_force = reachable() && reading_.watts && reading_.watts == cap_target(decision),
              .settable = why_not.empty(),
              .min_watts = reading_.min_watts,
              .max_watts = reading_.max_watts,
              .default_watts = reading_.default_watts,
              .floor_watts = range() ? std::optional(range()->floor_watts) : std::nullopt,
              .source = decision.source,
              .reason = why_not.empty() ? decision.reason : why_not,
              .warning = cap_.error().empty() ? decision.warning : cap_.error(),
              .expires = timed ? std::optional(timed->expires) : std::nullopt,
              .manual_watts = asked.manual,
              .original_watts = asked.original,
              .last_read_watts = reading_.watts,
              .limits = decision.limits};
  if (asked.temporary) view.cap.temporary = {asked.temporary->value, asked.temporary->expires};
  view.cap.temporary_overrides_policies = asked.temporary && asked.temporary->override_policies;
  if (view.lease) view.cap.lease = {view.lease->cap.value, view.lease->holder, view.lease->cap.override_policies};
  add_clock_to_view(view, intents.saved(key_).clock);
  return view;
}

}  // namespace gpuwatt
