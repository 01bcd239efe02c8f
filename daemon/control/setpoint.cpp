#include "daemon/control/setpoint.hpp"

#include <algorithm>

#include "protocol/wording/caps.hpp"

namespace gpuwatt {

bool Setpoint::pauses(Instant now) const {
  constexpr Duration kSlowRetry = 10s;  // Each refused write puts an error in the kernel's log.
  return !urgent_ && now.uptime - written_at_ < (failures_ >= rules_->attempts ? kSlowRetry : rules_->write_gap);
}

Setpoint::State Setpoint::compare() const {
  if (!target_) return State::unmanaged;
  if (is_at(*target_) && !urgent_ && !force_next_) return State::in_force;
  return failures_ > 0 ? State::refused : State::pending;
}

void Setpoint::accept(std::optional<int> reached) {
  applied_ = reached;
  if (rules_->read_back_confirms) start_over();
}

void Setpoint::set_target(std::optional<int> target, bool urgent) {
  target_ = target;
  urgent_ = urgent;
  always_managed_ = always_managed_ && target;
  if (state_ == State::writing) return;
  const State next = compare();
  if (next == State::unmanaged || next == State::in_force) accept(target);
  if (state_ != State::awaiting_read_back) state_ = next;
}

void Setpoint::force_write(bool force) {
  force_next_ = force;
  forced_write_ = false;
}

void Setpoint::observe(std::optional<int> read) {
  read_ = read;
  unconfirmed_.reset();
  if (std::exchange(may_have_reset_, false) && !read) applied_.reset();
  state_ = compare();
}

void Setpoint::rebind() {
  suspect_reset();
  force_write(forced());
  if (rules_->read_back_confirms) start_over();
  state_ = State::awaiting_read_back;
}

void Setpoint::begin_write(int written) {
  unconfirmed_ = std::max(unconfirmed_.value_or(written), written);
  forced_write_ = std::exchange(force_next_, false);
  state_ = State::writing;
}

Setpoint::WriteResult Setpoint::finish_write(int written, const Result<std::optional<int>>& read_back, Cause cause,
                                             Instant now) {
  if (!read_back) return fail_write(written, read_back.error(), now);
  const auto before = read_;
  observe(*read_back);
  if (read_ && read_ != written)
    return fail_write(written, {Fault::driver, why::reads_back_wrong(rules_->noun, *read_, rules_->unit)}, now);
  // A saved value that has to be written after the start was lost in a reboot, or while the daemon was down.
  const bool lost = applied_ ? before && before != applied_ : always_managed_ && cause == Cause::saved_intent;
  const bool reapplied = lost && cause != Cause::request;
  ++counters_.writes;
  if (reapplied) ++counters_.reapplied;
  written_at_ = now.uptime;
  accept(written);
  urgent_ = false;
  state_ = compare();
  return {.reapplied = reapplied, .forced = std::exchange(forced_write_, false)};
}

Setpoint::WriteResult Setpoint::fail_write(int written, const Error& error, Instant now) {
  state_ = State::awaiting_read_back;
  force_write(forced() || !rules_->read_back_confirms);
  const Error failure{error.fault, why::cannot_set(written, rules_->unit, error.reason)};
  if (error.fault == Fault::unavailable) return {failure};  // No refusal: the card fell asleep or is resetting.
  ++counters_.write_errors;
  written_at_ = now.uptime;
  if (error.fault == Fault::conflict) give_up(error.reason);  // Another program manages it.
  return {failure, given_up_.empty() && fail(failure.reason, now)};
}

bool Setpoint::fail(const Reason& reason, Instant now) {
  error_ = reason;
  failed_at_ = now.uptime;
  if (++failures_ >= rules_->attempts) give_up(why::attempts_failed(failures_, reason));
  return failures_ == 1;
}

void Setpoint::confirm(Instant now) {
  constexpr Duration kFailureMemory = 1min;
  if (given_up_.empty() && now.uptime - failed_at_ > kFailureMemory) start_over();
}

void Setpoint::give_up(const Reason& reason) {
  if (rules_->gives_up && given_up_.empty()) given_up_ = reason;
}

void Setpoint::start_over() {
  failures_ = 0;
  error_ = given_up_ = {};
}

}  // namespace gpuwatt
