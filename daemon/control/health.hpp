#pragma once

#include "protocol/events.hpp"
#include "protocol/gpu.hpp"
#include "protocol/wording/caps.hpp"

namespace gpuwatt {

/// Whether a card is active, idle, asleep, unresponsive or gone, and why.
class Health {
 public:
  GpuState state() const { return state_; }
  bool reachable() const { return state_ != GpuState::unresponsive && state_ != GpuState::gone; }
  const Reason& trouble() const { return trouble_; }
  /// False until the first call has returned or timed out.
  bool known() const { return known_; }
  bool rests() const { return state_ == GpuState::idle || state_ == GpuState::asleep; }
  /// Whether it has ever been idle or asleep.
  bool sleeps() const { return sleeps_; }

  /// Returns the event that the change calls for, if any.
  std::optional<EventType> enter(GpuState state, const Reason& trouble) {
    const bool was_down = std::exchange(known_, true) && !reachable();
    const bool same = std::exchange(state_, state) == state;
    trouble_ = reachable() ? Reason() : trouble;
    sleeps_ = sleeps_ || rests();
    if (reachable()) return was_down ? std::optional(EventType::gpu_recovered) : std::nullopt;
    if (was_down && same) return std::nullopt;
    return state == GpuState::gone ? EventType::gpu_gone : EventType::gpu_unresponsive;
  }

 private:
  GpuState state_ = GpuState::unresponsive;
  Reason trouble_ = why::card_unread();
  bool known_ = false;
  bool sleeps_ = false;
};

}  // namespace gpuwatt
