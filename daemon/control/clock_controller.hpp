#pragma once

#include "daemon/control/recorder.hpp"
#include "daemon/control/setpoint.hpp"
#include "daemon/policy/clock_loop.hpp"

namespace gpuwatt {

/// What a card's clock limit is for. With both, the lower ceiling wins.
struct ClockGoal {
  std::optional<int> watts;  ///< A target under the card's lowest cap.
  std::optional<int> mhz;    ///< A fixed ceiling.

  bool any() const { return watts || mhz; }
  bool operator==(const ClockGoal&) const = default;
};

/// Turns a goal into targets for the clock's Setpoint, and tells it what a read-back cannot: whether the measured clock
/// obeys, and whether somebody else has changed the card's clocks.
class ClockController {
 public:
  /// `claim` is what an earlier run left behind.
  ClockController(std::string gpu_id, std::optional<ClockClaim> claim, Recorder& recorder);

  const Setpoint& setpoint() const { return setpoint_; }
  const ClockGoal& goal() const { return goal_; }
  /// To be saved. A write other than a release must wait until it is.
  const std::optional<ClockClaim>& claim() const { return claim_; }
  /// The write that setpoint() needs.
  ClockWrite next_write() const;
  /// Whether a write is still to come or under way.
  bool busy() const;
  /// Why a new limit would be refused now; empty if it would not.
  Reason refusal() const;
  /// The ceilings that may be asked for. Empty until the card has been read.
  std::optional<std::pair<int, int>> range_mhz() const;
  /// Why the goal is not pursued, or a limit cannot be lifted; empty if all is well.
  Reason trouble() const;
  /// trouble(), or else why a wattage is out of reach.
  Reason shortfall() const;
  /// The ceiling that gpuwatt has on the card now.
  std::optional<int> limit_mhz() const;
  /// Empty without a goal.
  std::optional<ClockLimit> limit() const;
  /// Whether there is a target in watts that a load would exceed, as far as can be told.
  bool misses_target() const;
  /// What is being done for the goal, as a clause.
  Reason describe() const;

  void set_goal(ClockGoal goal, const std::string& actor, Instant now);
  /// A person has asked again, so earlier failures no longer count. With `rewrite`, a limit that reads right is sent
  /// too.
  void retry(bool rewrite);
  /// Samples have paused, so a limit that is gone by the next one was lost, not removed.
  void interrupt();
  /// The firmware may have dropped the limit, whatever the driver shows.
  void suspect_loss();
  void rebind();
  void take_reading(const Result<ClockReading>& reading, Instant now);
  void take_sample(const Sample& sample, std::optional<bool> working, Instant now);
  void begin_write(const ClockWrite& write) { setpoint_.begin_write(write.mhz); }
  std::optional<Error> finish_write(const ClockWrite& write, const Result<ClockReading>& result, Instant now);

 private:
  int found_mhz() const { return claim_ ? claim_->found_mhz : reading_->limit_mhz; }
  std::optional<int> choose_target();
  void announce_shortfall(Instant now);
  void check_for_foreign_change(const ClockReading& reading, Instant now);
  void check_measured_clock(Instant now);
  bool clock_is_over() const;
  bool power_is_over() const;
  void announce(Instant now, EventType type, const Reason& reason, std::string actor = "daemon");

  std::string gpu_id_;
  Recorder* recorder_;
  Setpoint setpoint_{Setpoint::kClockLimit};
  ClockLoop loop_;
  ClockGoal goal_;
  std::string actor_;  ///< Who last changed the goal.

  std::optional<ClockClaim> claim_;
  std::optional<int> sent_mhz_;  ///< The last value of this claim that may have reached the firmware.

  std::optional<ClockReading> reading_;
  Reason unreadable_;
  std::optional<Duration> watched_at_;  ///< When `reading_` was taken, unless samples have paused since.
  std::optional<Sample> loaded_;        ///< The latest sample, if the card was under load.
  LoadWindow window_;                   ///< Since the last write.
  std::optional<Duration> over_since_;

  Reason announced_trouble_;
  bool announced_out_of_reach_ = false;
};

}  // namespace gpuwatt
