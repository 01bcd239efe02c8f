// What a ClockController says of itself.

#include "daemon/control/clock_controller.hpp"
#include "protocol/wording/caps.hpp"

namespace gpuwatt {
namespace {

constexpr Duration kMeanPowerSpan = 10s;
constexpr double kSampleTolerance = 1.03;  // Single readings scatter around a mean that is held.
constexpr double kClockTolerance = 1.025;

}  // namespace

bool ClockController::busy() const {
  const auto state = setpoint_.state();
  if (state == Setpoint::State::writing) return true;
  const bool unread = state == Setpoint::State::awaiting_read_back;
  return trouble().empty() && (setpoint_.needs_write() || (unread && (goal_.any() || claim_)));
}

Reason ClockController::refusal() const {
  if (!unreadable_.empty() || !reading_) return unreadable_;
  const bool foreign_manual =
      !claim_ && reading_->lever != ClockLever::overdrive && reading_->limit_mhz != kNoClockLimit;
  const std::string tuning = foreign_manual ? "its performance level is 'manual'" : reading_->tuning;
  if (!tuning.empty()) return why::clock_tuned(tuning);
  return reading_->rival.empty() ? Reason() : why::clock_setting(reading_->rival);
}

std::optional<std::pair<int, int>> ClockController::range_mhz() const {
  if (!reading_) return std::nullopt;
  const int highest_mhz = std::min(reading_->highest_mhz, found_mhz());
  return std::pair(std::min(reading_->lowest_mhz, highest_mhz), highest_mhz);
}

Reason ClockController::trouble() const {
  if (!goal_.any() && !claim_) return {};
  Reason cause = setpoint_.given_up();
  if (cause.empty()) cause = goal_.any() ? refusal() : unreadable_;
  if (cause.empty() && reading_ && reading_->lever != ClockLever::game_clock && !reading_->tuning.empty())
    cause = why::clock_setting(reading_->tuning);
  if (cause.empty()) return {};
  return why::clock_left_alone(limit_mhz() ? why::clock_limit_stays(cause, *limit_mhz()) : cause);
}

Reason ClockController::shortfall() const {
  if (Reason stopped = trouble(); !stopped.empty()) return stopped;
  if (goal_.mhz && setpoint_.target() > goal_.mhz) return why::mhz_out_of_reach(*goal_.mhz, *setpoint_.target());
  if (!goal_.watts || !loaded_ || window_.empty()) return {};
  const double watts = window_.mean(kMeanPowerSpan).watts;
  const bool at_lowest =
      reading_->lever == ClockLever::overdrive ? loop_.out_of_reach() : limit_mhz() && !clock_is_over();
  if (!at_lowest || !limit_mhz() || std::round(watts) <= *goal_.watts) return {};
  return why::watts_out_of_reach(*goal_.watts, *limit_mhz(), std::round(watts));
}

std::optional<int> ClockController::limit_mhz() const {
  if (!claim_ || !reading_ || reading_->limit_mhz >= claim_->found_mhz) return std::nullopt;
  return reading_->limit_mhz;
}

bool ClockController::clock_is_over() const {
  return loaded_ && limit_mhz() && loaded_->core_clock_mhz > *limit_mhz() * kClockTolerance;
}

bool ClockController::power_is_over() const {
  if (!goal_.watts || !loaded_) return false;
  if (!loaded_->power_watts) return true;
  if (window_.empty()) return *loaded_->power_watts > *goal_.watts;
  return std::round(window_.mean(kMeanPowerSpan).watts) > *goal_.watts ||
         *loaded_->power_watts > *goal_.watts * kSampleTolerance;
}

std::optional<ClockLimit> ClockController::limit() const {
  if (!reading_ || (!limit_mhz() && (!goal_.any() || !trouble().empty()))) return std::nullopt;
  const bool stepped = reading_->lever == ClockLever::game_clock;
  const auto target_mhz = setpoint_.target();
  ClockLimit limit{limit_mhz().value_or(target_mhz.value_or(range_mhz()->second)),
                   stepped ? ClockMethod::game_clock : ClockMethod::overdrive};
  if (!goal_.any() || !trouble().empty()) return limit;
  if (loaded_ && !window_.empty()) limit.mean_watts = std::round(window_.mean(kMeanPowerSpan).watts * 10) / 10;
  // Until the loop has seen a load, it has no ceiling that could hold one.
  const bool in_place = target_mhz ? setpoint_.is_at(*target_mhz) && !setpoint_.forced() : limit.mean_watts.has_value();
  limit.holding = in_place && !clock_is_over() && !power_is_over() && limit.mhz <= goal_.mhz.value_or(limit.mhz);
  limit.settled = in_place && !clock_is_over() && (!goal_.watts || stepped || loop_.settled());
  return limit;
}

bool ClockController::misses_target() const {
  const auto now = limit();
  return goal_.watts && (!now || !trouble().empty() || (loaded_ && !now->holding));
}

Reason ClockController::describe() const {
  const auto now = limit();
  if (!now || !goal_.any() || !trouble().empty()) return why::no_clock_limit();
  if (!limit_mhz()) {
    return goal_.watts ? why::to_hold_watts(*goal_.watts, why::experimental(why::clock_awaits_load()))
                       : why::clock_not_lowered();
  }
  Reason limited = why::experimental(
      (now->method == ClockMethod::game_clock ? why::clock_at_game_clock : why::clock_limited)(now->mhz));
  if (!goal_.watts) return limited;
  limited = why::to_hold_watts(*goal_.watts, limited);
  if (!now->mean_watts) return limited;
  const double watts = std::round(*now->mean_watts);
  return (watts <= *goal_.watts ? why::draws_within_target : why::draws_over_target)(limited, watts);
}

}  // namespace gpuwatt
