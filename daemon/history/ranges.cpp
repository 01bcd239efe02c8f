#include "daemon/history/ranges.hpp"

#include <algorithm>

namespace gpuwatt::store {
namespace {

constexpr std::int64_t kDefaultPoints = 1'080;
constexpr std::int64_t kMaxChartPoints = 1'200;
constexpr std::array<Duration, 28> kRoundSteps{100ms, 200ms, 500ms, 1s,   2s,   3s,   4s,    5s,    10s,   15s,
                                               20s,   30s,   1min,  2min, 3min, 5min, 10min, 15min, 30min, 1h,
                                               2h,    3h,    4h,    6h,   8h,   9h,   12h,   24h};
/// The longest range that a chart reads from each tier below the hours.
constexpr std::array<Duration, kHours> kLongestChart{9h, 10 * 24h, 100 * 24h};

Duration round_up(Duration step, Duration unit) {
  return (step + unit - 1ms) / unit * unit;
}

std::int64_t points_of(const SeriesQuery& query, Duration step) {
  return (ceil_to(query.to, step) - floor_to(query.from, step)) / step;
}

Duration round_step_from(Duration least) {
  const auto* step = std::lower_bound(kRoundSteps.begin(), kRoundSteps.end(), least);
  return step != kRoundSteps.end() ? *step : round_up(least, 24h);
}

}  // namespace

std::vector<Segment> cover(const Watermarks& marks, std::size_t tier, WallTime from, WallTime to) {
  std::vector<Segment> segments;
  std::vector<Segment> wanted{{tier, from, to}};
  while (!wanted.empty()) {
    const Segment segment = wanted.back();
    wanted.pop_back();
    if (segment.from >= std::min(segment.to, marks.rolled_until)) continue;
    if (segment.tier == kSamples) {
      segments.push_back({kSamples, segment.from, std::min(segment.to, marks.rolled_until)});
      continue;
    }
    const std::size_t finer = segment.tier - 1;
    const Duration span = kTiers[segment.tier].span;
    const WallTime first =
        segment.from >= marks.complete_from[finer] ? ceil_to(segment.from, span) : floor_to(segment.from, span);
    const WallTime last =
        segment.to >= marks.complete_from[finer] ? floor_to(segment.to, span) : ceil_to(segment.to, span);
    if (first >= last) {
      wanted.push_back({finer, segment.from, segment.to});
    } else {
      segments.push_back({segment.tier, first, last});
      wanted.push_back({finer, segment.from, first});
      wanted.push_back({finer, last, segment.to});
    }
  }
  // No roll-up holds these yet.
  if (to > marks.rolled_until) segments.push_back({kSamples, std::max(from, marks.rolled_until), to});
  return segments;
}

Duration choose_step(const Watermarks& marks, const SeriesQuery& query) {
  const Duration range = query.to - query.from;
  Duration step = query.step.value_or(round_step_from(std::max(range / kDefaultPoints, query.sample_interval)));
  if (points_of(query, step) > kMaxSeriesPoints) {
    // Ends that are not aligned add a bucket.
    step = round_step_from(range / (kMaxSeriesPoints - 1) + 1ms);
  }
  for (std::size_t tier = kSamples; tier < kHours; ++tier) {
    const bool expired = query.from < marks.complete_from[tier];
    const bool slow = range > kLongestChart[tier] && range / step <= kMaxChartPoints;
    if (expired || slow) step = round_up(step, kTiers[tier + 1].span);
  }
  return step;
}

Duration energy_resolution(const Watermarks& marks, WallTime time) {
  if (time < marks.complete_from[kMinutes]) return kTiers[kQuarters].span;
  return kTiers[time < marks.complete_from[kSamples] ? kMinutes : kSamples].span;
}

std::size_t tier_for(Duration step) {
  std::size_t tier = kHours;
  while (step % kTiers[tier].span != 0ms) --tier;
  return tier;
}

}  // namespace gpuwatt::store
