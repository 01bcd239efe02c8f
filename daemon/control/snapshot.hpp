#pragma once

// All that the API shows of the present. A Snapshot never changes, so any thread may read it.

#include <memory>

#include "daemon/control/setpoint.hpp"
#include "daemon/policy/decide.hpp"
#include "protocol/status.hpp"

namespace gpuwatt {

struct GpuView {
  std::size_t index = 0;
  std::shared_ptr<const Gpu> gpu;
  GpuState state = GpuState::active;
  Reason trouble;
  std::optional<WallTime> sampled;
  Sample sample;
  std::optional<double> energy_joules;
  std::vector<Process> processes;
  std::vector<Lease> leases;  ///< The last one has the card.
  std::vector<std::string> ended_leases;
  WriteCounters cap_counters;
  PowerCap cap;
  WriteCounters clock_counters;
  ClockStatus clock;
  std::optional<bool> working;
  std::optional<WallTime> idle_since;
};

struct Snapshot {
  std::vector<GpuView> gpus;  ///< By index.
  std::vector<PolicyReply> policies;
  std::vector<CollectorStatus> collectors;
  std::vector<Problem> problems;
  bool is_outdated = false;

  /// For when this is too old to be true: the same cards and policies, with all that was read from them unknown.
  Snapshot outdated() const;
  /// By id or index. The error lists the GPUs that there are.
  Result<const GpuView*> find_gpu(std::string_view name) const;
};

}  // namespace gpuwatt
