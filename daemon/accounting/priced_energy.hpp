#pragma once

#include <cmath>
#include <optional>

#include "common/units.hpp"
#include "protocol/codec.hpp"
#include "protocol/history.hpp"

namespace gpuwatt {

/// A sum of energy, of which each part had the price of its own time, or none.
struct PricedEnergy {
  static constexpr int kDecimals = 9;

  std::optional<double> joules;
  std::optional<double> priced_cost;
  double unpriced_joules = 0;

  static PricedEnergy of(double used_joules, std::optional<double> per_kwh) {
    if (!per_kwh) return {used_joules, std::nullopt, std::abs(used_joules)};
    return {used_joules, used_joules / kJoulesPerKilowattHour * *per_kwh};
  }

  void add(const PricedEnergy& other) {
    if (other.joules) joules = joules.value_or(0) + *other.joules;
    if (other.priced_cost) priced_cost = priced_cost.value_or(0) + *other.priced_cost;
    unpriced_joules += other.unpriced_joules;
  }

  std::optional<double> kwh() const {
    return joules ? rounded(*joules / kJoulesPerKilowattHour, kDecimals) : std::nullopt;
  }
  std::optional<double> cost() const { return unpriced_joules > 0 ? std::nullopt : rounded(priced_cost, kDecimals); }

  PeriodEnergy in(PeriodEnergy period) const {
    period.kwh = kwh();
    period.cost = cost();
    return period;
  }
};

}  // namespace gpuwatt
