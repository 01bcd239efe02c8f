#pragma once

// What a cap saves a program whose curve is known.

#include <map>
#include <vector>

#include "daemon/tuning/curves.hpp"

namespace gpuwatt::tuning {

/// For each joule that the card used.
struct SavingRates {
  double saved_joules = 0;
  double lost_seconds = 0;
};

/// One curve, fitted once so that each sample costs only a look-up.
class SavingsEstimator {
 public:
  explicit SavingsEstimator(const Curve& curve);

  /// Against doing the same work at `own_watts`, or at the curve's highest cap if that is lower. Empty where the curve
  /// does not tell.
  std::optional<SavingRates> rates(int cap_watts, int own_watts, double power_watts) const;

 private:
  std::optional<double> speed_at(int cap_watts) const;

  CurvePoint top_;
  std::vector<double> speeds_;  ///< At the top and at equal steps under it, as far as the fit is sure.
};

/// Keeps the estimators of the curves that are in use.
class SavingsMeter {
 public:
  /// Null unless a curve is known for the program.
  const SavingsEstimator* estimator_for(const CurveSet& curves, const Gpu& gpu, const std::string& program);

 private:
  std::map<std::int64_t, SavingsEstimator> by_curve_;
};

}  // namespace gpuwatt::tuning
