// The part of a CardController that connects it to its ClockController.

#include "daemon/control/card_controller.hpp"

namespace gpuwatt {

std::string CardController::clock_refusal() const {
  const ClockSupport& support = gpu_->clock;
  if (settings_->read_only) return "the daemon runs with --read-only";
  if (support.usable()) return clock_.refusal();
  if (support.lever != ClockLever::none) return "it is not in clock_limits. " + support.advice.sentence();
  return "gpuwatt has no safe way to limit this card's clock" +
         (support.advice.empty() ? "" : ". " + support.advice.sentence());
}

void CardController::set_clock_goal(const Decision& decision, const Intents& intents, Instant now) {
  ClockGoal goal{.mhz = intents.temporary ? intents.temporary->value : intents.manual};
  if (cap_target(decision) != decision.target_watts) goal.watts = decision.target_watts;
  const bool by_policy = goal.watts && decision.source.kind == CapSource::Kind::policy;
  const std::string actor =
      by_policy ? decision.source.text() : (request && request->saved ? request->actor : "daemon");
  clock_.set_goal(goal, actor, now);
}

void CardController::finish_clock_call(const DeviceCall& call, const Result<ClockReading>& result, Instant now) {
  if (call.kind == DeviceCall::Kind::write_clock) {
    const auto error = clock_.finish_write(call.clock, result, now);
    if (request && std::exchange(request->writing, false)) request->failure = error;
    return;
  }
  if (request) request->must_read_clock = false;
  if (!result && result.error().fault == Fault::unavailable)
    return enter(GpuState::unresponsive, result.error().message(), now);
  if (state() == GpuState::asleep) enter(GpuState::idle, "", now);
  clock_.take_reading(result, now);
}

void CardController::add_clock_to_view(GpuView& view, const Intents& intents) const {
  // What was measured on a card that has since fallen silent says nothing of the present.
  auto limit = clock_.limit();
  const bool silent = !reachable() || (state() == GpuState::active && !view.sampled);
  if (limit && silent) limit = {limit->mhz, limit->method};
  const std::string why_not = clock_refusal();
  ClockStatus& status = view.clock = {.settable = why_not.empty(),
                                      .manual_mhz = intents.manual,
                                      .reason = limit || why_not.empty() ? clock_.describe() : why_not,
                                      .warning = clock_.shortfall()};
  if (const auto range = clock_.range_mhz()) std::tie(status.min_mhz, status.max_mhz) = *range;
  if (intents.temporary) {
    status.temporary_mhz = intents.temporary->value;
    status.expires = intents.temporary->expires;
  }
  if (!limits_clock() && clock_.claim())
    status.warning = "a clock limit from before a crash may still be on the card, and this run may not lift it";
  view.clock_counters = clock_.setpoint().counters();

  PowerCap& cap = view.cap;
  cap.clock_limit = limit;
  cap.takes_less = range() && range()->lowest_cap_watts;
  cap.takes_clock_limit = limits_clock();
  cap.in_force = cap.in_force && !clock_.misses_target();
  if (!status.warning.empty()) cap.warning = status.warning;
  if (!limit) return;
  status.mhz = limit->mhz;
  status.method = limit->method;
  status.holding = limit->holding;
  cap.reason = fmt::format("{}; {}", cap.reason, status.reason);
}

}  // namespace gpuwatt
