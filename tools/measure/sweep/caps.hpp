#pragma once

// Which caps a sweep tries.

#include "tools/measure/context.hpp"

namespace gpuwatt::measure {

/// Checks `wanted` against the card's range. If it is empty, chooses five caps from the higher of the default and the
/// present cap down to the floor. Both lists have the highest first.
Result<std::vector<int>> choose_caps(const PowerCap& power_cap, const std::vector<int>& wanted);

/// The range of caps that all the leased cards accept.
PowerCap leased_range(const Context& context);

/// Takes the sweep's leases, tells which caps a policy rules out, and returns the caps. Call it before the workload is
/// started, so that a refused sweep starts nothing.
Result<std::vector<int>> prepare_sweep(Context& context, const std::vector<GpuStatus>& gpus,
                                       const std::vector<int>& wanted, bool override_policies);

}  // namespace gpuwatt::measure
