#include "daemon/control/clock_controller.hpp"

#include "protocol/wording/caps.hpp"

namespace gpuwatt {
namespace {

constexpr Duration kSensorLag = 2s;
constexpr Duration kDisobeyedSpan = 3s;
constexpr Duration kShortestReset = 2s;  // A longer gap between readings could hide one.

}  // namespace

ClockController::ClockController(std::string gpu_id, std::optional<ClockClaim> claim, Recorder& recorder)
    : gpu_id_(std::move(gpu_id)), recorder_(&recorder), claim_(claim) {
  if (claim) sent_mhz_ = claim->mhz;
  setpoint_.force_write(claim.has_value());
  setpoint_.rebind();
}

void ClockController::set_goal(ClockGoal goal, const std::string& actor, Instant now) {
  const ClockGoal before = std::exchange(goal_, goal);
  if (before != goal) actor_ = actor;
  if (before.any() != goal.any()) retry(false);
  loop_.set_target(goal.watts);
  // After a crash, the loop carries on from the ceiling that it left.
  if (!before.any() && !loop_.ceiling_mhz() && claim_ && goal.watts && !goal.mhz) loop_.resume_at(claim_->mhz);
  if (goal.watts && goal.watts != before.watts)
    announce(now, EventType::clock_limit_set, why::clock_aims_at(*goal.watts), actor);

  if (setpoint_.state() != Setpoint::State::writing) {
    // Even a card that reads as found may be sent the old limit again when it next wakes.
    setpoint_.set_target(choose_target(), !goal.any());
    if (setpoint_.needs_write() && goal.any()) claim_ = {found_mhz(), *setpoint_.target(), reading_->limit_mhz};
  }
  announce_shortfall(now);
}

void ClockController::announce_shortfall(Instant now) {
  const Reason stopped = trouble();
  if (std::exchange(announced_trouble_, stopped) != stopped && !stopped.empty())
    announce(now, EventType::clock_limit_stopped, stopped);
  // Only once, since it comes and goes with the load.
  if (stopped.empty() && !shortfall().empty() && !std::exchange(announced_out_of_reach_, true))
    announce(now, EventType::clock_limit_unreachable, shortfall());
}

std::optional<int> ClockController::choose_target() {
  if (!reading_ || !trouble().empty()) return std::nullopt;
  std::optional<int> wanted = goal_.mhz;
  const auto for_watts = reading_->lever == ClockLever::overdrive ? loop_.ceiling_mhz() : reading_->highest_mhz;
  if (goal_.watts && for_watts) wanted = std::min(wanted.value_or(kNoClockLimit), *for_watts);
  if (wanted) return std::clamp(*wanted, range_mhz()->first, range_mhz()->second);
  const bool untouched = claim_ && !sent_mhz_ && setpoint_.is_at(claim_->found_mhz);
  if (untouched) claim_.reset();
  return claim_ ? std::optional(claim_->found_mhz) : std::nullopt;
}

ClockWrite ClockController::next_write() const {
  // Nothing can show that a release has worked, so it is sent twice over.
  const int mhz = *setpoint_.target();
  return {mhz, reading_->limit_mhz, found_mhz(), sent_mhz_ == mhz || !goal_.any()};
}

void ClockController::retry(bool rewrite) {
  setpoint_.start_over();
  announced_out_of_reach_ = false;
  if (rewrite && claim_) setpoint_.force_write();
}

void ClockController::interrupt() {
  watched_at_.reset();
  loaded_.reset();
  over_since_.reset();
}

void ClockController::suspect_loss() {
  watched_at_.reset();
  setpoint_.force_write(claim_.has_value());
}

void ClockController::rebind() {
  if (setpoint_.state() == Setpoint::State::writing) sent_mhz_ = setpoint_.target();
  suspect_loss();
  setpoint_.rebind();
}

void ClockController::take_reading(const Result<ClockReading>& reading, Instant now) {
  if (!reading) {
    unreadable_ = reading.error().reason;
    return interrupt();
  }
  if (claim_) check_for_foreign_change(*reading, now);
  unreadable_ = {};
  reading_ = *reading;
  watched_at_ = now.uptime;
  setpoint_.observe(reading->limit_mhz);
}

void ClockController::check_for_foreign_change(const ClockReading& reading, Instant now) {
  const int mhz = reading.limit_mhz;
  // An APU that has lost its ceiling reads its highest clock.
  const bool lost = mhz == claim_->found_mhz || (reading.lever == ClockLever::integrated && mhz == reading.highest_mhz);
  const bool watched = watched_at_ && now.uptime - *watched_at_ < kShortestReset && !setpoint_.unconfirmed();
  const bool replaced = !(lost || claim_->explains(mhz)) || (watched && mhz != reading_->limit_mhz);
  Reason change;
  if (watched && reading.other_mhz != reading_->other_mhz) change = why::other_clocks_moved();
  if (replaced) change = lost ? why::clock_limit_gone() : why::clock_ceiling_is(mhz);
  if (!reading.tuning.empty()) change = why::clock_setting(reading.tuning);
  if (change.empty()) return;
  if (goal_.any()) setpoint_.give_up(why::clock_changed_outside(change));
  if (mhz != claim_->found_mhz && (lost || !replaced)) return;
  claim_.reset();  // What is on the card is no longer gpuwatt's to undo.
  sent_mhz_.reset();
  setpoint_.force_write(false);
}

void ClockController::take_sample(const Sample& sample, std::optional<bool> working, Instant now) {
  loaded_.reset();
  if (working != false || (goal_.watts && sample.power_watts > *goal_.watts)) loaded_ = sample;
  check_measured_clock(now);
  if (!loaded_ || !sample.power_watts || !goal_.any()) return;
  if (now.uptime - setpoint_.written_at() >= kSensorLag) window_.add(now.uptime, *sample.power_watts, 0);
  if (!reading_ || reading_->lever != ClockLever::overdrive) return;
  if (!sample.core_clock_mhz || !trouble().empty() || busy() || clock_is_over()) return;
  const auto [lowest_mhz, highest_mhz] = *range_mhz();
  loop_.observe({now.uptime, *sample.power_watts, *sample.core_clock_mhz, lowest_mhz,
                 std::clamp(goal_.mhz.value_or(highest_mhz), lowest_mhz, highest_mhz)});
}

void ClockController::check_measured_clock(Instant now) {
  if (!goal_.any() || setpoint_.state() != Setpoint::State::in_force) return over_since_.reset();
  if (!clock_is_over()) {
    setpoint_.confirm(now);
    return over_since_.reset();
  }
  if (!over_since_) over_since_ = now.uptime;
  if (now.uptime - *over_since_ < kDisobeyedSpan) return;
  over_since_.reset();
  setpoint_.force_write();
  const Reason reason = why::clock_disobeys(std::round(*loaded_->core_clock_mhz), *limit_mhz());
  if (setpoint_.fail(reason, now)) announce(now, EventType::clock_limit_failed, reason);
}

std::optional<Error> ClockController::finish_write(const ClockWrite& write, const Result<ClockReading>& result,
                                                   Instant now) {
  const auto read_back = result ? Result(std::optional(result->limit_mhz)) : result.error();
  const auto written = setpoint_.finish_write(write.mhz, read_back, Setpoint::Cause::other, now);
  const bool refused = !result && result.error().fault != Fault::unavailable;
  const bool reapplied = sent_mhz_ == write.mhz && write.expected_mhz != write.mhz;
  const bool first = !sent_mhz_;
  if (!refused || write.resend) sent_mhz_ = write.mhz;
  watched_at_.reset();
  if (result) take_reading(result, now);
  if (written.first_failure) announce(now, EventType::clock_limit_failed, written.error->reason);
  if (written.error) return written.error;
  window_.clear();
  if (write.releases() && (!goal_.any() || !loop_.ceiling_mhz())) {
    claim_.reset();
    sent_mhz_.reset();
    announce(now, EventType::clock_limit_released,
             reading_->lever == ClockLever::game_clock ? why::game_clock_lifted() : why::clock_limit_lifted(), actor_);
  } else if (reapplied) {
    announce(now, EventType::clock_limit_reapplied, why::clock_limit_reapplied(write.mhz));
  } else if (first || (!goal_.watts && write.mhz != write.expected_mhz)) {
    announce(now, EventType::clock_limit_set, why::clock_limited(write.mhz), actor_);
  }
  return std::nullopt;
}

void ClockController::announce(Instant now, EventType type, const Reason& reason, std::string actor) {
  recorder_->announce(make_event(now, type, gpu_id_, why::experimental(reason), std::move(actor)));
}

}  // namespace gpuwatt
