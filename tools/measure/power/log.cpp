#include "tools/measure/power/log.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "tools/measure/downsample.hpp"

namespace gpuwatt::measure {

void PowerLog::add(PowerReading reading) {
  const std::lock_guard lock(mutex_);
  if (!readings_.empty() && reading.time <= readings_.back().time) return;
  readings_.push_back(std::move(reading));
  downsample(readings_);
}

void PowerLog::add_energy(double time, const EnergyTotals& used) {
  const std::lock_guard lock(mutex_);
  if (energy_.empty()) return energy_.push_back({time});
  if (time > energy_.back().time) energy_.push_back({time, energy_.back().totals});
  energy_.back().totals = energy_.back().totals + used;
  downsample(energy_);
}

std::optional<PowerReading> PowerLog::latest() const {
  const std::lock_guard lock(mutex_);
  return readings_.empty() ? std::nullopt : std::optional(readings_.back());
}

std::vector<PowerReading> PowerLog::between(double from, double to) const {
  const std::lock_guard lock(mutex_);
  const auto first = std::ranges::lower_bound(readings_, from, {}, &PowerReading::time);
  return {first, std::ranges::upper_bound(first, readings_.end(), to, {}, &PowerReading::time)};
}

std::optional<double> PowerLog::mean(Quantity quantity, double from, double to) const {
  double sum = 0;
  int count = 0;
  for (const auto& reading : between(from, to)) {
    sum += (reading.*quantity).value_or(0);
    count += reading.*quantity ? 1 : 0;
  }
  return count > 0 ? std::optional(sum / count) : std::nullopt;
}

EnergyTotals PowerLog::energy(double from, double to) const {
  const std::lock_guard lock(mutex_);
  return energy_between(energy_, from, to);
}

std::optional<double> PowerLog::metered_until() const {
  const std::lock_guard lock(mutex_);
  return energy_.empty() ? std::nullopt : std::optional(energy_.back().time);
}

std::optional<int> whole_watts(std::optional<double> watts) {
  return watts ? std::optional(static_cast<int>(std::lround(*watts))) : std::nullopt;
}

}  // namespace gpuwatt::measure
