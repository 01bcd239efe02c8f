#include "daemon/tuning/curves.hpp"

#include <algorithm>
#include <cmath>

namespace gpuwatt::tuning {
namespace {

constexpr double kMinCheckedSlowdown = 0.04;
constexpr double kCheckStandardErrors = 4;
// On an H200, memory activity fell by 0.88 to 1.22 times as much as the speed of seven jobs.
constexpr double kMinFollowing = 0.7;
constexpr double kMaxFollowing = 1.6;

std::string model_of(const Gpu& gpu) {
  return (gpu.simulated ? "simulated " : "") + (gpu.model.empty() ? gpu.name : gpu.model);
}

}  // namespace

Curve make_curve(const Gpu& gpu, std::string program, CurveSource source, SpeedSignal signal, WallTime time,
                 std::vector<CurvePoint> points) {
  const double top_speed = std::ranges::max(points, {}, &CurvePoint::cap_watts).speed;
  for (CurvePoint& point : points) point.speed /= top_speed;
  return {0,      model_of(gpu), gpu.id, gpu.name,         std::move(program), gpu.simulated,
          source, signal,        time,   std::move(points)};
}

std::vector<Trial> trials_of(std::span<const CurvePoint> points) {
  std::vector<Trial> trials;
  for (const CurvePoint& point : points)
    trials.push_back({point.cap_watts, point.speed, point.spread, point.power_watts});
  return trials;
}

std::optional<bool> memory_follows(std::span<const CurvePoint> points) {
  const auto [low, top] = std::ranges::minmax(points, {}, &CurvePoint::cap_watts);
  const double fall = std::log(top.speed / low.speed);
  if (fall < std::max(kMinCheckedSlowdown, kCheckStandardErrors * std::hypot(low.spread, top.spread)) ||
      !low.memory_busy_percent || top.memory_busy_percent.value_or(0) < kMinMemoryPercent) {
    return std::nullopt;
  }
  const double following = std::log(*top.memory_busy_percent / *low.memory_busy_percent) / fall;
  return following >= kMinFollowing && following <= kMaxFollowing;
}

const Curve* CurveSet::find(const Gpu& gpu, const std::string& program) const {
  const auto found = std::ranges::find_if(
      curves, [&](const Curve& curve) { return curve.program == program && curve.model == model_of(gpu); });
  return found == curves.end() || (found->signal == SpeedSignal::memory && !trusts_memory(gpu)) ? nullptr : &*found;
}

bool CurveSet::trusts_memory(const Gpu& gpu) const {
  const auto check = std::ranges::find(memory_checks, model_of(gpu), &MemoryCheck::model);
  return check != memory_checks.end() && check->follows;
}

void CurveSet::learn(Curve curve) {
  if (const auto follows = curve.signal == SpeedSignal::steps ? memory_follows(curve.points) : std::nullopt) {
    std::erase_if(memory_checks, [&](const MemoryCheck& check) { return check.model == curve.model; });
    memory_checks.push_back({curve.model, *follows, curve.time});
  }
  if (curve.program.empty()) return;
  std::erase_if(curves, [&](const Curve& old) { return old.model == curve.model && old.program == curve.program; });
  if (curves.size() >= kMaxCurves) curves.erase(curves.begin());
  curve.id = ++last_id;
  curves.push_back(std::move(curve));
}

}  // namespace gpuwatt::tuning
