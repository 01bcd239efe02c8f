#pragma once

// What a cap saves a program whose curve is known.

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

  std::int64_t curve_id() const { return id_; }
  /// Against doing the same work at `own_watts`. Empty where the curve does not tell.
  std::optional<SavingRates> rates(int cap_watts, int own_watts, double power_watts) const;

 private:
  std::optional<double> speed_at(int cap_watts) const;

  std::int64_t id_;
  CurvePoint top_;
  std::vector<double> speeds_;  ///< At the top and at equal steps under it, as far as the fit is sure.
};

}  // namespace gpuwatt::tuning
