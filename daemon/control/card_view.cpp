// What a CardController says of its card, to the policies and to the API.

#include "daemon/control/card_controller.hpp"

namespace gpuwatt {

Reason CardController::refusal() const {
  if (settings_->read_only) return why::daemon_read_only();
  if (!gpu_->cap_refusal.empty() || !caps_.read_at) return gpu_->cap_refusal;
  const auto limits = range();
  if (!limits) return why::no_usable_range();
  return limits->lowest_watts < limits->highest_watts ? Reason() : why::range_is_one_value(limits->highest_watts);
}

Reason CardController::clock_refusal() const {
  const ClockSupport& support = gpu_->clock;
  if (settings_->read_only) return why::daemon_read_only();
  if (support.usable()) return clock_.refusal();
  if (support.lever != ClockLever::none) return why::not_in_clock_limits(support.advice);
  return support.advice.empty() ? why::no_safe_clock_limit()
                                : why::two_sentences(why::no_safe_clock_limit(), support.advice);
}

std::optional<int> CardController::worst_case_watts() const {
  const auto watts = cap_.value() ? std::max(cap_.value(), cap_.unconfirmed()) : caps_.limits.max_watts;
  // A hang ends in a reset. A reset, a rebind, and on some cards sleep, put the cap back to its default.
  const bool may_reset = !reachable() || (state() == GpuState::asleep && !caps_.limits.survives_sleep);
  return may_reset ? std::max(watts, fallback_watts()) : watts;
}

CardFacts CardController::facts(const IntentStore& intents) const {
  const SavedCard& saved = intents.saved(key_);
  const auto& leases = intents.leases(key_);
  return {.gpu = gpu_.get(),
          .state = state(),
          .refusal = refusal(),
          .writes_fail = !cap_.error().empty(),
          .sleeps = health_.sleeps(),
          .range = range(),
          .first_range = caps_.first ? range_for(*caps_.first) : std::nullopt,
          .cap_watts = caps_.latest.watts,
          .worst_case_watts = worst_case_watts(),
          .fallback_watts = fallback_watts(),
          .sampled_at = sampled_ ? sampled_->uptime : Duration(),
          .sample = sample_,
          .working = work_.working(),
          .processes = work_.holders(),
          .workers = work_.workers(),
          .steps = settings_->steps_on(*gpu_),
          .intents = saved.cap,
          .lease = leases.empty() ? std::nullopt : std::optional(leases.back()),
          .clock_limited = saved.clock.manual || saved.clock.temporary,
          .clock_shortfall = clock_.shortfall()};
}

GpuView CardController::view(const IntentStore& intents, const Decision& decision, Instant now) const {
  const SavedCard& saved = intents.saved(key_);
  GpuView view{.gpu = gpu_,
               .state = state(),
               .trouble = health_.trouble(),
               .energy_joules = energy_.total_joules(),
               .processes = work_.holders(),
               .leases = intents.leases(key_),
               .ended_leases = saved.ended_leases,
               .cap_counters = cap_.counters()};
  // After the machine or the daemon was suspended, the latest sample is an old one.
  if (sampled_ && now.uptime - sampled_->uptime <= 2 * settings_->interval + kMaxCallTimeout) {
    view.sampled = sampled_->wall;
    view.sample = sample_;
    view.working = work_.working();
    view.idle_since = work_.idle_since();
  }
  const Intents& asked = saved.cap;
  const CapReading& reading = caps_.latest;
  const bool fresh = caps_.read_at && now.uptime - *caps_.read_at <= 2 * settings_->interval + kCallTimeout;
  const Reason why_not = refusal();
  PowerCap& cap = view.cap = {.watts = reachable() && fresh ? reading.watts : std::nullopt,
                              .target_watts = decision.target_watts,
                              .in_force = reachable() && reading.watts && reading.watts == cap_target(decision),
                              .settable = why_not.empty(),
                              .min_watts = reading.min_watts,
                              .max_watts = reading.max_watts,
                              .default_watts = reading.default_watts,
                              .floor_watts = range() ? std::optional(range()->floor_watts) : std::nullopt,
                              .source = decision.source,
                              .reason = why_not.empty() ? decision.reason : why_not,
                              .warning = decision.warning,
                              .manual_watts = asked.manual,
                              .original_watts = asked.original,
                              .last_read_watts = reading.watts,
                              .limits = decision.limits};
  if (!overshoot_.reason().empty() && cap.in_force) cap.warning = overshoot_.reason();
  if (!cap_.error().empty()) cap.warning = cap_.error();
  if (asked.temporary) {
    cap.temporary = {asked.temporary->value, asked.temporary->expires};
    cap.temporary_overrides_policies = asked.temporary->override_policies;
    cap.expires = asked.temporary->expires;
  }
  if (!view.leases.empty()) {
    const Lease& lease = view.leases.back();
    cap.lease = {lease.cap.value, lease.holder, lease.cap.override_policies};
    cap.expires = lease.cap.expires;
  }
  add_clock_to_view(view, saved.clock);
  return view;
}

void CardController::add_clock_to_view(GpuView& view, const Intents& intents) const {
  // What was measured on a card that has since fallen silent says nothing of the present.
  auto limit = clock_.limit();
  const bool silent = !reachable() || (state() == GpuState::active && !view.sampled);
  if (limit && silent) limit = {limit->mhz, limit->method};
  const Reason why_not = clock_refusal();
  ClockStatus& status = view.clock = {.settable = why_not.empty(),
                                      .manual_mhz = intents.manual,
                                      .reason = limit || why_not.empty() ? clock_.describe() : why_not,
                                      .warning = clock_.shortfall()};
  if (const auto range = clock_.range_mhz()) std::tie(status.min_mhz, status.max_mhz) = *range;
  if (intents.temporary) {
    status.temporary_mhz = intents.temporary->value;
    status.expires = intents.temporary->expires;
  }
  if (!limits_clock() && clock_.claim()) status.warning = why::clock_limit_left();
  view.clock_counters = clock_.setpoint().counters();

  PowerCap& cap = view.cap;
  cap.takes_less = range() && range()->lowest_cap_watts;
  cap.takes_clock_limit = limits_clock();
  cap.in_force = cap.in_force && !clock_.misses_target();
  if (!status.warning.empty()) cap.warning = status.warning;
  if (!limit) return;
  limit->expires = status.expires;
  cap.clock_limit = limit;
  status.mhz = limit->mhz;
  status.method = limit->method;
  status.holding = limit->holding;
  cap.reason = why::and_also(cap.reason, status.reason);
}

void CardController::add_problems(const IntentStore& intents, std::vector<Problem>& problems) const {
  const auto add = [&](ProblemCode code, const Reason& cause) {
    if (!cause.empty()) problems.push_back({code, why::on_card(gpu_->id, cause).about(gpu_->id)});
  };
  if (health_.known() && state() == GpuState::unresponsive) add(ProblemCode::gpu_unresponsive, health_.trouble());
  if (reachable() && heat_.overheating())
    problems.push_back({ProblemCode::gpu_overheating, why::of_card(gpu_->id, heat_.reason()).about(gpu_->id)});
  add(ProblemCode::cap_failing, cap_.error());
  add(ProblemCode::clock_limit_stopped, clock_.trouble());
  if (!limits_clock() && clock_.claim()) add(ProblemCode::clock_limit_left, why::clock_limit_left());
  if (gpu_->clock.allowed || gpu_->clock.lever == ClockLever::none || settings_->read_only) return;
  // What is saved follows a card that moves, but the permission in `clock_limits` does not.
  const SavedCard& saved = intents.saved(key_);
  if (saved.clock.manual || (saved.cap.manual && saved.cap.manual < caps_.limits.min_watts))
    add(ProblemCode::clock_limit_stopped, why::saved_limit_not_held(clock_refusal()));
}

}  // namespace gpuwatt
