#include "tools/measure/curve.hpp"

#include <algorithm>

#include "tools/measure/benchmark.hpp"

namespace gpuwatt::measure {
namespace {

CurvePoint curve_point(const SweepPoint& point, const PowerLog& log, bool only_card) {
  PowerLog working;
  for (const PowerReading& reading : log.between(point.from, point.to)) {
    if (reading.busy_percent.value_or(100) >= kMinBusyPercent) working.add(reading);
  }
  const auto mean = [&](Quantity quantity) { return working.mean(quantity, point.from, point.to); };
  return {point.cap_watts,
          point.throughput,
          point.spread.value_or(0),
          only_card ? point.power_watts : mean(&PowerReading::watts),
          mean(&PowerReading::memory_busy_percent),
          mean(&PowerReading::core_clock_mhz)};
}

}  // namespace

void save_curves(Context& context, std::span<const std::string> gpus, const std::string& program, CurveSource source,
                 std::span<const SweepPoint> points) {
  const bool one_cap = std::ranges::adjacent_find(points, std::not_equal_to(), &SweepPoint::cap_watts) == points.end();
  if (!context.client || one_cap) return;
  for (const std::string& gpu : gpus) {
    CurveRequest curve{gpu, program, source};
    for (const SweepPoint& point : points)
      curve.points.push_back(curve_point(point, context.meter->log(gpu), gpus.size() == 1));
    const auto saved = context.client->post<CurveList>("/curves", curve);
    if (saved) continue;
    const auto note = not_saved_note("/curves", saved.error());
    if (std::ranges::count(context.notes, note) == 0) context.notes.push_back(note);
  }
}

}  // namespace gpuwatt::measure
