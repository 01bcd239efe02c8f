#include "daemon/control/reconciler.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace gpuwatt {

bool Reconciler::backing_off(Instant now) const {
  constexpr int kQuickRetries = 30;
  constexpr Duration kSlowRetry = 10s;  // Each refused write puts an error in the kernel's log.
  return refusals_ >= kQuickRetries && now.uptime - refused_at_ < kSlowRetry;
}

Reconciler::State Reconciler::compare() const {
  if (!target_) return State::unmanaged;
  if (is_at(*target_) && !rewrite_) return State::in_force;
  return refusals_ > 0 ? State::refused : State::pending;
}

void Reconciler::accept(std::optional<int> reached) {
  applied_ = reached;
  refusals_ = 0;
  error_.clear();
}

void Reconciler::set_target(std::optional<int> target, bool rewrite) {
  target_ = target;
  rewrite_ = rewrite;
  always_managed_ = always_managed_ && target;
  if (state_ == State::writing) return;
  const State next = compare();
  if (next == State::unmanaged || next == State::in_force) accept(target);
  if (state_ != State::awaiting_read_back) state_ = next;
}

void Reconciler::observe(std::optional<int> read) {
  read_ = read;
  unconfirmed_.reset();
  if (std::exchange(may_have_reset_, false) && !read) applied_.reset();
  state_ = compare();
}

void Reconciler::rebind() {
  suspect_reset();
  refusals_ = 0;
  state_ = State::awaiting_read_back;
}

void Reconciler::begin_write(int written) {
  unconfirmed_ = std::max(unconfirmed_.value_or(written), written);
  state_ = State::writing;
}

Reconciler::Outcome Reconciler::finish_write(int written, const Result<std::optional<int>>& read_back, Cause cause,
                                             Instant now) {
  if (!read_back) return fail(written, read_back.error(), now);
  const auto before = read_;
  observe(*read_back);
  if (read_ && read_ != written) {
    const auto why = fmt::format("the driver took it, but the {} reads back as {} {}", noun_, *read_, unit_);
    return fail(written, {Fault::driver, why}, now);
  }
  // A saved value that has to be written after the start was lost in a reboot, or while the daemon was down.
  const bool lost = applied_ ? before && before != applied_ : always_managed_ && cause == Cause::saved_intent;
  const bool reapplied = lost && cause != Cause::request;
  ++counters_.writes;
  if (reapplied) ++counters_.reapplied;
  accept(written);
  rewrite_ = false;
  state_ = compare();
  return {.reapplied = reapplied};
}

Reconciler::Outcome Reconciler::fail(int written, const Error& error, Instant now) {
  state_ = State::awaiting_read_back;
  const Error failure{error.fault, fmt::format("cannot set {} {}: {}", written, unit_, error.message())};
  if (error.fault == Fault::unavailable) return {failure};  // No refusal: the card fell asleep or is resetting.
  ++counters_.write_errors;
  refused_at_ = now.uptime;
  error_ = failure.message();
  return {failure, ++refusals_ == 1};
}

}  // namespace gpuwatt
