#pragma once

// Who works on a card. No clock, file or thread is touched here: the same samples give the same answers.

#include <vector>

#include "common/clock.hpp"
#include "protocol/gpu.hpp"

namespace gpuwatt::work {

class CardWork {
 public:
  /// After each scan. With `all` false, others may use the card unseen.
  void take_holders(std::vector<Process> holders, bool /*all*/, Instant /*now*/) { holders_ = std::move(holders); }
  /// After each reading, and whenever the card's state changes without one.
  void take_sample(const Gpu& /*gpu*/, GpuState /*state*/, const Sample& sample, const CapReading& /*limits*/,
                   Instant /*now*/) {
    working_ = sample.busy_percent ? std::optional(*sample.busy_percent >= 10) : std::nullopt;
  }

  /// Empty where the signals cannot tell.
  std::optional<bool> working() const { return working_; }
  std::optional<WallTime> idle_since() const { return idle_since_; }
  /// With their `working` and `idle_since`.
  const std::vector<Process>& holders() const { return holders_; }

 private:
  std::optional<bool> working_;
  std::optional<WallTime> idle_since_;
  std::vector<Process> holders_;
};

}  // namespace gpuwatt::work
