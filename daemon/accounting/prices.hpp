#pragma once

// The price of energy at any time.

#include <map>
#include <memory>
#include <vector>

#include "common/json_fields.hpp"
#include "daemon/history/records.hpp"
#include "daemon/policy/schedule.hpp"

namespace gpuwatt {

inline constexpr std::size_t kMaxTariffs = 100;
inline constexpr double kMaxPerKwh = 1e6;

/// One [[tariff]] of the configuration.
struct Tariff {
  double per_kwh = 0;
  Schedule schedule;
  std::string json;  ///< As it was given.
};

Result<Tariff> parse_tariff(const Json& table);

GPUWATT_ENUM(RateChangeKind, configuration, rate, tariffs);

/// An entry of the RateLog. That of a `configuration` has all that was loaded, and only what differs from the one
/// before it takes effect, so that a restart does not undo a rate which was set over the API.
struct RateChange {
  RateChangeKind kind = RateChangeKind::configuration;
  WallTime from;
  std::optional<WallTime> to;  ///< Without it, a rate holds until the next one.
  bool dated = false;          ///< Whether someone chose `from`. If not, the first rate also covers the time before.
  bool replace = false;        ///< Whether it ends all later rates.
  std::optional<double> per_kwh;
  std::vector<std::string> tariffs;
  std::string zone;
  std::string actor;

  bool tariffs_differ(const RateChange& other) const {
    return tariffs != other.tariffs || (zone != other.zone && !tariffs.empty());
  }
  GPUWATT_FIELDS(kind, from, to, dated, replace, per_kwh, tariffs, zone, actor)
};

/// A moment's price is the first of: a dated one, that of the first tariff which holds, and the standing rate.
struct Prices {
  std::shared_ptr<const std::vector<PriceSpan>> dated = std::make_shared<std::vector<PriceSpan>>();  ///< In order.
  /// These two are by the time from which each holds.
  std::map<WallTime, std::optional<double>> rates{{WallTime::min(), std::nullopt}};
  std::map<WallTime, std::vector<Tariff>> tariffs{{WallTime::min(), {}}};
  RateChange configured;  ///< The latest of its kind.

  /// Changes are applied in the order in which they were made.
  void apply(const RateChange& change);

  std::optional<double> rate_at(WallTime time) const { return std::prev(rates.upper_bound(time))->second; }
  /// The step that starts at `time`. It ends no later than the price changes.
  PriceStep at(WallTime time) const;
  /// The whole of [from, to), without gaps.
  std::vector<PriceStep> steps(WallTime from, WallTime to) const;

 private:
  bool has_rate() const;
  void set_rate(const RateChange& change);
  void set_tariffs(WallTime from, const RateChange& source);
};

}  // namespace gpuwatt
