#pragma once

// The past: series, energy and its prices.

#include <array>
#include <map>
#include <vector>

#include "common/clock.hpp"
#include "protocol/fields.hpp"

namespace gpuwatt {

/// One metric, with a value for each bucket.
struct SeriesValues {
  std::vector<std::optional<double>> avg, min, max;

  GPUWATT_FIELDS(avg, min, max)
};

/// Up to 400,000 numbers, which the daemon writes straight to text: as a JSON tree they take ten times the memory.
struct SeriesReply {
  std::string gpu;
  bool simulated = false;
  double step_seconds = 0;
  std::vector<double> time;  ///< Each bucket's start, in Unix seconds.
  std::map<std::string, SeriesValues> series;

  GPUWATT_FIELDS(gpu, simulated, step_seconds, time, series)
};

GPUWATT_ENUM(Period, hour, day, month);

/// The one rule for which cards count in a total. An integrated GPU's watts include the CPU's.
constexpr bool counts_in_total(const auto& card, bool among_simulated, bool chosen) {
  return card.simulated == among_simulated && (chosen || !card.integrated);
}

/// Time for which there is no energy. Of several cards, each figure is the greatest.
struct Gaps {
  double unmeasured_seconds = 0;  ///< The daemon was down, or could not read the card.
  double asleep_seconds = 0;      ///< The card was left to sleep.

  GPUWATT_FIELDS(unmeasured_seconds, asleep_seconds)
};

struct PeriodEnergy {
  WallTime start;
  std::string label;
  std::optional<double> kwh;
  std::optional<double> cost;
  bool partial = false;  ///< The range covers only a part of the labelled period, or the period is not over.
  Gaps gaps;

  static void fields(auto& self, auto& field) {
    GPUWATT_VISIT_FIELDS(start, label, kwh, cost, partial)
    Gaps::fields(self.gaps, field);
  }
};

struct GpuEnergy {
  std::string gpu;
  std::string name;
  bool integrated = false;
  bool simulated = false;
  std::optional<double> kwh;
  std::optional<double> cost;
  std::vector<PeriodEnergy> periods;
  bool in_total = false;
  bool present = false;  ///< Whether it is the card that has this id now.
  Gaps gaps;

  static void fields(auto& self, auto& field) {
    GPUWATT_VISIT_FIELDS(gpu, name, integrated, simulated, in_total, present, kwh, cost)
    Gaps::fields(self.gaps, field);
    GPUWATT_VISIT_FIELDS(periods)
  }
};

GPUWATT_ENUM(Grouping, user, program, job);

/// Tells a user or a program that is called "idle" from the energy that nobody used. The history stores the
/// numbers, so append only.
enum class GroupKind {
  named,
  none,     ///< Of holders that belong to no job.
  other,    ///< Of the names that are not listed.
  idle,     ///< The card had no holder.
  unknown,  ///< Its holders could not be seen.
};
constexpr std::array<std::string_view, 5> names_of(GroupKind /*tag*/) {
  return {"named", "none", "other", "idle", "unknown"};
}

struct EnergyGroup {
  OptionalText name;
  GroupKind kind = GroupKind::named;
  double kwh = 0;
  std::optional<double> cost;
  bool estimated = false;
  Omittable<std::vector<PeriodEnergy>> periods;  ///< Those in which it used energy.

  GPUWATT_FIELDS(name, kind, kwh, cost, estimated, periods)
};

/// What caps saved, as estimated from the curves of the programs that worked.
struct Savings {
  double kwh = 0;
  std::optional<double> cost;
  double seconds_lost = 0;
  double covered_kwh = 0;  ///< The part of the energy for which a curve was known.
  bool estimated = true;

  GPUWATT_FIELDS(kwh, cost, seconds_lost, covered_kwh, estimated)
};

struct EnergyReport {
  WallTime from;
  WallTime to;
  Period by = Period::day;
  std::string time_zone;
  std::optional<double> price_per_kwh;
  OptionalText currency;
  std::optional<double> total_kwh;
  std::optional<double> total_cost;
  std::vector<GpuEnergy> gpus;
  double unpriced_kwh = 0;  ///< The part of the total that has no price. A cost that would leave it out is empty.
  std::vector<PeriodEnergy> periods;  ///< Of the total.
  Gaps gaps;
  std::optional<Savings> savings;  ///< Of the cards in the total.
  Omittable<Grouping> group;
  Omittable<std::vector<EnergyGroup>> groups;

  static void fields(auto& self, auto& field) {
    GPUWATT_VISIT_FIELDS(from, to, by, time_zone, price_per_kwh, currency, total_kwh, total_cost, unpriced_kwh)
    Gaps::fields(self.gaps, field);
    GPUWATT_VISIT_FIELDS(savings, periods, gpus, group, groups)
  }
};

struct PriceSpan {
  WallTime from;
  WallTime to;
  std::optional<double> per_kwh;

  bool operator==(const PriceSpan&) const = default;
  GPUWATT_FIELDS(from, to, per_kwh)
};

GPUWATT_ENUM(PriceSource, none, dated, tariff, price_per_kwh);

/// A stretch of time with one price.
struct PriceStep : PriceSpan {
  PriceSource source = PriceSource::none;

  GPUWATT_FIELDS_AFTER(PriceSpan, source)
};

struct StandingRate {
  std::optional<WallTime> from;  ///< Empty for the first, if it covers all earlier time. Each holds until the next.
  std::optional<double> per_kwh;

  GPUWATT_FIELDS(from, per_kwh)
};

struct PriceList {
  OptionalText currency;
  std::optional<double> now_per_kwh;
  std::vector<PriceSpan> prices;  ///< The dated ones.
  bool more = false;              ///< Whether the limit left out earlier ones.
  std::vector<PriceStep> effective;
  std::string time_zone;
  std::vector<StandingRate> rates;  ///< All of them, whatever the range.

  GPUWATT_FIELDS(currency, time_zone, now_per_kwh, rates, prices, more, effective)
};

/// The answer to a PUT.
struct PriceChange : PriceList {
  bool changed = false;
  Reason reason;  ///< What holds now, with its dates in full.

  static void fields(auto& self, auto& field) {
    field("changed", self.changed);
    field(ReasonKeys{"message"}, self.reason);
    PriceList::fields(self, field);
  }
};

}  // namespace gpuwatt
