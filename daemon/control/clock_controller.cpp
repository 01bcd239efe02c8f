#include "daemon/control/clock_controller.hpp"

namespace gpuwatt {
namespace {

constexpr int kMaxClockFailures = 3;
constexpr Duration kFailureMemory = 1min;
constexpr double kLoadedPercent = 20;
constexpr Duration kMinWriteGap = 4500ms;
constexpr Duration kSensorLag = 2s;
constexpr Duration kDisobeyedSpan = 3s;
constexpr Duration kShortestReset = 2s;  // A longer gap between readings could hide one.

}  // namespace

ClockController::ClockController(std::string gpu_id, std::optional<ClockClaim> claim, Recorder& recorder)
    : gpu_id_(std::move(gpu_id)), recorder_(&recorder), claim_(claim), rewrite_(claim.has_value()) {
  if (claim) sent_mhz_ = claim->mhz;
  setpoint_.rebind();
}

void ClockController::set_goal(ClockGoal goal, const std::string& actor, Instant now) {
  const ClockGoal before = std::exchange(goal_, goal);
  if (before != goal) actor_ = actor;
  if (before.any() != goal.any()) retry(false);
  loop_.set_target(goal.watts);
  // After a crash, the loop carries on from the ceiling that it left.
  if (!before.any() && !loop_.ceiling_mhz() && claim_ && goal.watts && !goal.mhz) loop_.resume_at(claim_->mhz);
  if (goal.watts && goal.watts != before.watts) {
    announce(now, EventType::clock_limit_set,
             fmt::format("aiming at {} W, under the lowest cap, by limiting the core clock", *goal.watts), actor);
  }

  if (setpoint_.state() != Reconciler::State::writing) {
    target_mhz_ = choose_target();
    // Even a card that reads as found may be sent the old limit again when it next wakes.
    setpoint_.set_target(target_mhz_, rewrite_ || !goal.any());
    if (setpoint_.needs_write() && goal.any()) claim_ = {found_mhz(), *target_mhz_, reading_->limit_mhz};
  }
  announce_shortfall(now);
}

void ClockController::announce_shortfall(Instant now) {
  const std::string why = trouble();
  if (std::exchange(announced_trouble_, why) != why && !why.empty()) announce(now, EventType::clock_limit_stopped, why);
  // Only once, since it comes and goes with the load.
  if (why.empty() && !shortfall().empty() && !std::exchange(announced_out_of_reach_, true))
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
  return {*target_mhz_, reading_->limit_mhz, found_mhz(), sent_mhz_ == target_mhz_ || !goal_.any()};
}

bool ClockController::resting(Instant now) const {
  return goal_.any() && now.uptime - written_at_ < kMinWriteGap;
}

void ClockController::retry(bool rewrite) {
  stopped_.clear();
  failures_ = 0;
  announced_out_of_reach_ = false;
  rewrite_ = rewrite_ || (rewrite && claim_);
}

void ClockController::interrupt() {
  watched_at_.reset();
  loaded_.reset();
  over_since_.reset();
}

void ClockController::suspect_loss() {
  watched_at_.reset();
  rewrite_ = claim_.has_value();
}

void ClockController::rebind() {
  if (setpoint_.state() == Reconciler::State::writing) sent_mhz_ = target_mhz_;
  suspect_loss();
  setpoint_.rebind();
}

void ClockController::take_reading(const Result<ClockReading>& reading, Instant now) {
  if (!reading) {
    unreadable_ = reading.error().message();
    return interrupt();
  }
  if (claim_) check_for_foreign_change(*reading, now);
  unreadable_.clear();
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
  std::string change = reading.tuning;
  if (change.empty() && replaced) change = lost ? "the limit is gone" : fmt::format("its ceiling is {} MHz", mhz);
  if (change.empty() && watched && reading.other_mhz != reading_->other_mhz) change = "its other clocks have moved";
  if (change.empty()) return;
  if (goal_.any() && stopped_.empty()) stopped_ = "another program has changed the card's settings: " + change;
  if (mhz != claim_->found_mhz && (lost || !replaced)) return;
  claim_.reset();  // What is on the card is no longer gpuwatt's to undo.
  sent_mhz_.reset();
  rewrite_ = false;
}

void ClockController::take_sample(const Sample& sample, Instant now) {
  loaded_.reset();
  const bool over_target = goal_.watts && sample.power_watts > *goal_.watts;
  if (over_target || sample.busy_percent.value_or(kLoadedPercent) >= kLoadedPercent) loaded_ = sample;
  check_measured_clock(now);
  if (!loaded_ || !sample.power_watts || !goal_.any()) return;
  if (now.uptime - written_at_ >= kSensorLag) window_.add(now.uptime, *sample.power_watts, 0);
  if (!reading_ || reading_->lever != ClockLever::overdrive) return;
  if (!sample.core_clock_mhz || !trouble().empty() || busy() || clock_is_over()) return;
  const auto [lowest_mhz, highest_mhz] = *range_mhz();
  loop_.observe({now.uptime, *sample.power_watts, *sample.core_clock_mhz, lowest_mhz,
                 std::clamp(goal_.mhz.value_or(highest_mhz), lowest_mhz, highest_mhz)});
}

void ClockController::check_measured_clock(Instant now) {
  if (!goal_.any() || !clock_is_over() || setpoint_.state() != Reconciler::State::in_force) return over_since_.reset();
  if (!over_since_) over_since_ = now.uptime;
  if (now.uptime - *over_since_ < kDisobeyedSpan) return;
  count_failure(fmt::format("the core runs at {:.0f} MHz although its limit reads {} MHz", *loaded_->core_clock_mhz,
                            *limit_mhz()),
                now);
}

void ClockController::count_failure(const std::string& why, Instant now) {
  if (now.uptime - std::exchange(failed_at_, now.uptime) > kFailureMemory && !over_since_) failures_ = 0;
  over_since_.reset();
  rewrite_ = true;
  if (++failures_ >= kMaxClockFailures) stopped_ = fmt::format("{} attempts have failed: {}", failures_, why);
  if (failures_ == 1) announce(now, EventType::clock_limit_failed, why);
}

std::optional<Error> ClockController::finish_write(const ClockWrite& write, const Result<ClockReading>& result,
                                                   Instant now) {
  const auto read_back = result ? Result(std::optional(result->limit_mhz)) : result.error();
  const auto outcome = setpoint_.finish_write(write.mhz, read_back, Reconciler::Cause::other, now);
  const bool refused = !result && result.error().fault != Fault::unavailable;
  const bool reapplied = sent_mhz_ == write.mhz && write.expected_mhz != write.mhz;
  const bool first = !sent_mhz_;
  if (!refused || write.resend) sent_mhz_ = write.mhz;
  if (result || refused) written_at_ = now.uptime;
  watched_at_.reset();
  if (result) take_reading(result, now);
  if (outcome.error) {
    const Error error = result ? *outcome.error : result.error();
    rewrite_ = true;
    if (error.fault == Fault::conflict) stopped_ = error.message();
    if (error.fault != Fault::unavailable && stopped_.empty()) count_failure(error.message(), now);
    return error;
  }
  rewrite_ = false;
  window_.clear();
  if (write.releases() && (!goal_.any() || !loop_.ceiling_mhz())) {
    claim_.reset();
    sent_mhz_.reset();
    const char* caveat =
        reading_->lever == ClockLever::game_clock ? "; Linux 6.12 and older keep it until the next boot" : "";
    announce(now, EventType::clock_limit_released, fmt::format("the limit on the core clock is lifted{}", caveat),
             actor_);
  } else if (reapplied) {
    announce(now, EventType::clock_limit_reapplied,
             fmt::format("the clock limit was lost, and is back at {} MHz", write.mhz));
  } else if (first || (!goal_.watts && write.mhz != write.expected_mhz)) {
    announce(now, EventType::clock_limit_set, fmt::format("the core clock is limited to {} MHz", write.mhz), actor_);
  }
  return std::nullopt;
}

void ClockController::announce(Instant now, EventType type, const std::string& message, std::string actor) {
  recorder_->announce(make_event(now, type, gpu_id_, message + " (experimental)", std::move(actor)));
}

}  // namespace gpuwatt
