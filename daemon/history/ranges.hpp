#pragma once

// Which tier answers for which part of a range, and at what step.

#include <vector>

#include "daemon/history/rows.hpp"

namespace gpuwatt::store {

/// The rows of one tier that start in [from, to).
struct Segment {
  std::size_t tier = kSamples;
  WallTime from;
  WallTime to;

  bool operator==(const Segment&) const = default;
};

/// Pieces that hold every stored sample of [from, to) exactly once, from tiers no coarser than `tier`. Where an end
/// falls inside a row whose finer rows have expired, the whole of that row is included.
std::vector<Segment> cover(const Watermarks& marks, std::size_t tier, WallTime from, WallTime to);

/// The query's step, or without one a round step for about 1,000 points. It is rounded up
/// - to stay within kMaxSeriesPoints,
/// - to whole periods of the finest tier that still reaches back to the range's start, and
/// - to whole periods of a coarser tier, if it asks for a chart's worth of points from very many rows.
Duration choose_step(const Watermarks& marks, const SeriesQuery& query);

/// The shortest span whose energy is still kept at that time.
Duration energy_resolution(const Watermarks& marks, WallTime time);

/// The coarsest tier whose rows fit whole into buckets of `step`.
std::size_t tier_for(Duration step);

}  // namespace gpuwatt::store
