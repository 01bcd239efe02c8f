#pragma once

// The energy of several hosts, added up.

#include <map>
#include <span>
#include <string>
#include <vector>

#include "protocol/history.hpp"

namespace gpuwatt {

/// Energy, and its cost in each currency.
struct EnergySum {
  std::optional<double> kwh;
  std::map<std::string, double> costs;  ///< "EUR" and "eur" are one currency, under its first spelling.
  double kwh_of_unknown_cost = 0;       ///< The part that `costs` leaves out.
  bool simulated = false;               ///< Whether any of it is.

  void add(std::optional<double> more_kwh, std::optional<double> cost, const std::string& currency, bool is_simulated);
  /// "1.20 EUR + 0.35 USD", marked if it leaves energy out; empty if nothing had a price.
  std::string cost_text() const;
  /// "3.500 kWh, 1.20 EUR".
  std::string text() const;

  GPUWATT_FIELDS(kwh, costs, kwh_of_unknown_cost, simulated)
};

struct PeriodTotal : EnergySum {
  bool partial = false;
  double unmeasured_seconds = 0;  ///< Here and below, the most that any card has.

  GPUWATT_FIELDS_AFTER(EnergySum, partial, unmeasured_seconds)
};

/// By label, which sorts as time does.
using PeriodTotals = std::map<std::string, PeriodTotal>;

struct GroupTotal : EnergySum {
  OptionalText name;
  GroupKind kind = GroupKind::named;
  bool estimated = false;
  std::vector<std::string> hosts;
  double unmeasured_seconds = 0;
  Omittable<PeriodTotals> periods;

  GPUWATT_FIELDS_AFTER(EnergySum, name, kind, estimated, hosts, unmeasured_seconds, periods)
};

struct SavingsTotal : EnergySum {
  double seconds_lost = 0;
  double covered_kwh = 0;
  bool estimated = true;

  GPUWATT_FIELDS_AFTER(EnergySum, seconds_lost, covered_kwh, estimated)
};

struct FleetEnergy : EnergySum {
  double unmeasured_seconds = 0;
  std::optional<SavingsTotal> savings;
  PeriodTotals periods;
  Omittable<std::vector<GroupTotal>> groups;

  GPUWATT_FIELDS_AFTER(EnergySum, unmeasured_seconds, savings, periods, groups)
};

struct HostEnergy : EnergyReport {
  std::string host;
  bool demo = false;
};

FleetEnergy add_up(std::span<const HostEnergy> answers);

/// The `limit` largest named groups from the largest down, and then the other kinds.
std::vector<GroupTotal> group_totals(std::span<const HostEnergy> answers, std::size_t limit);

}  // namespace gpuwatt
