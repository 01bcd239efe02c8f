#pragma once

#include <span>

#include "protocol/curves.hpp"
#include "protocol/sweeps.hpp"
#include "tools/measure/context.hpp"

namespace gpuwatt::measure {

/// Gives the daemon a curve for each card, from points of counted work that ran at their caps. `program` is empty for
/// the load generator. If the daemon refuses, the context gets a note.
void save_curves(Context& context, std::span<const std::string> gpus, const std::string& program, CurveSource source,
                 std::span<const SweepPoint> points);

}  // namespace gpuwatt::measure
