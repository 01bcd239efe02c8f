#pragma once

#include <cstdint>
#include <optional>

#include "common/clock.hpp"

namespace gpuwatt {

struct WriteCounters {
  std::int64_t writes = 0;
  std::int64_t write_errors = 0;
  std::int64_t reapplied = 0;
};

/// Keeps one value of a card, its cap or its clock limit, at a target. It is told what is read and written, says when a
/// write is due, and retries or gives up. docs/architecture.md has the state diagram.
class Setpoint {
 public:
  enum class State {
    unmanaged,           ///< There is no target.
    pending,             ///< The card differs from the target.
    writing,             ///< A write is with the driver.
    awaiting_read_back,  ///< After a failed write or a rebind, nothing is written until the card has been read.
    refused,             ///< As `pending`, but the last attempt failed.
    in_force,
  };
  /// All that differs between two setpoints.
  struct Rules {
    const char* noun;
    const char* unit;
    int attempts;  ///< After so many failures in a row it gives up, or else retries slowly.
    bool gives_up;
    bool read_back_confirms;  ///< Otherwise failures count until confirm() is called.
    Duration write_gap;       ///< Between writes that nobody waits for.
  };
  /// On whose behalf a write was made. `saved_intent` is a target that may date from before the daemon started.
  enum class Cause { request, saved_intent, other };
  struct WriteResult {
    std::optional<Error> error;
    bool first_failure = false;  ///< Of a series.
    bool reapplied = false;      ///< The write put back a value that the card had lost.
    bool forced = false;         ///< It is the one that force_write() asked for.
  };

  static constexpr Rules kCap{"cap", "W", 30, false, true, 0s};
  /// A clock limit can read right while the firmware ignores it, and no safe rate of writes is documented.
  static constexpr Rules kClockLimit{"clock limit", "MHz", 3, true, false, 4500ms};

  explicit Setpoint(const Rules& rules) : rules_(&rules) {}

  State state() const { return state_; }
  std::optional<int> target() const { return target_; }
  /// The value as it reads or, where it reads blank, as it was last written.
  std::optional<int> value() const { return read_ ? read_ : applied_; }
  /// The highest value that was sent to the driver since the last reading. The card may have taken it.
  std::optional<int> unconfirmed() const { return unconfirmed_; }
  /// The last target that the card reached, while it is still there.
  std::optional<int> held() const { return applied_ && is_at(*applied_) ? applied_ : std::nullopt; }
  bool is_at(int target) const { return !unconfirmed_ && value() == target; }
  bool needs_write() const { return state_ == State::pending || state_ == State::refused; }
  /// Whether a forced write is still to come or under way.
  bool forced() const { return force_next_ || forced_write_; }
  /// Whether a write that nobody waits for is to be put off.
  bool pauses(Instant now) const;
  Duration written_at() const { return written_at_; }
  /// That of the last failure, until the value is confirmed.
  const Reason& error() const { return error_; }
  /// Why it has given up; empty while it has not.
  const Reason& given_up() const { return given_up_; }
  const WriteCounters& counters() const { return counters_; }

  /// With `urgent`, a write is due at once, and even if the card reads as being at the target.
  void set_target(std::optional<int> target, bool urgent = false);
  /// Makes one write due although the card reads right, since a read-back can lie. `false` takes that back.
  void force_write(bool force = true);
  /// `read` is empty if the card answers but leaves the value blank.
  void observe(std::optional<int> read);
  /// The card is away or asleep, so a blank reading will no longer mean that it holds what was written.
  void suspect_reset() { may_have_reset_ = true; }
  /// The driver was bound anew. A write that was under way will never finish.
  void rebind();
  void begin_write(int written);
  WriteResult finish_write(int written, const Result<std::optional<int>>& read_back, Cause cause, Instant now);
  /// Counts a failure, and returns whether it is the first of a series.
  bool fail(const Reason& reason, Instant now);
  /// The card is seen to obey. Failures are forgotten once they are a minute old.
  void confirm(Instant now);
  void give_up(const Reason& reason);
  /// A person has asked again, so earlier failures no longer count.
  void start_over();

 private:
  State compare() const;
  void accept(std::optional<int> reached);
  WriteResult fail_write(int written, const Error& error, Instant now);

  const Rules* rules_;
  State state_ = State::unmanaged;
  std::optional<int> target_;
  bool urgent_ = false;
  bool force_next_ = false;
  bool forced_write_ = false;
  std::optional<int> read_;
  std::optional<int> unconfirmed_;
  std::optional<int> applied_;  ///< The last target that the card reached.
  bool may_have_reset_ = false;
  bool always_managed_ = true;  ///< It has had a target ever since the daemon started.
  Duration written_at_ = -1h;   ///< Or tried.
  int failures_ = 0;
  Duration failed_at_{};
  Reason error_;
  Reason given_up_;
  WriteCounters counters_;
};

}  // namespace gpuwatt
