#include "collectors/energy_trace.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace gpuwatt {
namespace {

constexpr double kCoarseStepSeconds = 0.25;
constexpr double kWorkingPercent = 5;
constexpr std::array kTotalsMembers{&EnergyTotals::joules, &EnergyTotals::metered_seconds,
                                    &EnergyTotals::coarse_seconds, &EnergyTotals::resting_seconds,
                                    &EnergyTotals::doubtful_seconds};

/// The time constant of the firmware's filter on the power reading, where the driver sets one that matters.
double averaging_seconds_of(const Gpu& gpu) {
  const bool navi_2x =
      gpu.collector == CollectorKind::amdgpu && !gpu.integrated && gpu.architecture.starts_with("gfx103");
  return navi_2x ? 0.1 : 0;
}

bool is_resting(GpuState state) {
  return state == GpuState::idle || state == GpuState::asleep;
}

EnergyTotals totals_at(const std::deque<EnergyPoint>& points, double time) {
  if (points.empty()) return {};
  const auto next = std::ranges::upper_bound(points, time, {}, &EnergyPoint::time);
  if (next == points.begin()) return next->totals;
  const EnergyPoint& last = *std::prev(next);
  if (next == points.end()) return last.totals;
  const double share = (time - last.time) / (next->time - last.time);
  EnergyTotals totals;
  for (const auto member : kTotalsMembers) totals.*member = std::lerp(last.totals.*member, next->totals.*member, share);
  return totals;
}

}  // namespace

EnergyTotals operator+(EnergyTotals totals, const EnergyTotals& more) {
  for (const auto member : kTotalsMembers) totals.*member += more.*member;
  return totals;
}

EnergyTotals energy_between(const std::deque<EnergyPoint>& points, double start_seconds, double end_seconds) {
  const EnergyTotals before = totals_at(points, start_seconds);
  EnergyTotals totals = totals_at(points, end_seconds);
  for (const auto member : kTotalsMembers) totals.*member = std::max(0.0, totals.*member - before.*member);
  return totals;
}

EnergyTrace::EnergyTrace(const Gpu& gpu, Duration interval)
    : meter_(interval),
      max_step_seconds_(to_seconds(meter_.max_step())),
      averaging_seconds_(averaging_seconds_of(gpu)) {}

void EnergyTrace::add(Duration uptime, const Reading& reading) {
  const Sample& sample = reading.sample;
  const bool active = reading.state == GpuState::active;
  if (!active) meter_.interrupt();
  const auto joules = active ? meter_.add(uptime, sample) : std::nullopt;
  // A counter moves in steps, and each step belongs to all the time since the one before.
  if (sample.card_energy_joules && joules == 0.0) return;

  EnergyPoint point{to_seconds(uptime), points_.empty() ? EnergyTotals() : points_.back().totals};
  const double seconds = points_.empty() ? 0 : point.time - points_.back().time;
  if (joules) {
    // A first-order filter holds back its time constant times the change in its output.
    const double rise_watts = sample.power_watts && watts_ ? *sample.power_watts - *watts_ : 0;
    point.totals.joules += *joules + (sample.card_energy_joules ? 0 : averaging_seconds_ * rise_watts);
    point.totals.metered_seconds += seconds;
    if (seconds > kCoarseStepSeconds) point.totals.coarse_seconds += seconds;
  } else if (seconds <= max_step_seconds_) {
    add_rest(point.totals, seconds, reading);
  }
  state_ = reading.state;
  watts_ = sample.power_watts;
  points_.push_back(point);
  while (points_.size() > 2 && points_[1].time < point.time - to_seconds(kKept)) points_.pop_front();
}

void EnergyTrace::add_rest(EnergyTotals& totals, double seconds, const Reading& reading) {
  const auto answers = [](GpuState state) { return state == GpuState::active || is_resting(state); };
  if (answers(state_) && answers(reading.state) && (is_resting(state_) || is_resting(reading.state))) {
    totals.resting_seconds += seconds;
  }
  // Work wakes a sleeping card, which shows at once. On an idle one it may have begun at any time.
  if (state_ == GpuState::idle || reading.state == GpuState::idle) idle_spell_seconds_ += seconds;
  if (reading.state == GpuState::idle) return;
  const double spell_seconds = std::exchange(idle_spell_seconds_, 0);
  if (reading.state != GpuState::asleep && reading.sample.busy_percent.value_or(100) >= kWorkingPercent) {
    totals.doubtful_seconds += spell_seconds;
  }
}

std::optional<double> EnergyTrace::settled_until(Duration now) const {
  if (points_.empty() || to_seconds(now) - points_.back().time > max_step_seconds_) return std::nullopt;
  return points_.back().time;
}

}  // namespace gpuwatt
