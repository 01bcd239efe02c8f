#pragma once

// Stored energy, priced at its own time.

#include "daemon/accounting/energy_groups.hpp"
#include "daemon/accounting/prices.hpp"
#include "daemon/history/history.hpp"
#include "protocol/jobs.hpp"

namespace gpuwatt {

/// The most periods of groups in a report that is not read group by group.
inline constexpr std::size_t kMaxGroupPeriods = 50'000;

struct EnergyQuery {
  WallTime from;
  WallTime to;
  Period by = Period::day;
  std::vector<std::string> gpus;  ///< Empty: all, with totals of the discrete cards.
  bool demo = false;              ///< Whether those totals are of the simulated cards or of the real ones.
  std::optional<Grouping> group;
  std::string name;  ///< A name or a glob. The groups that it or the limit leaves out are summed as `other`.
  std::size_t limit = 0;
  bool periods = false;  ///< Of each group.
  cctz::time_zone zone;  ///< Of the periods.
  std::vector<std::shared_ptr<const Gpu>> present;
  Duration sample_interval = 1s;
};

/// Seven days or twelve months, of which the last holds `to`.
WallTime default_energy_start(WallTime to, Period by, const cctz::time_zone& zone);

/// The currency is left empty. Where old samples have expired, the report's range is wider than the query's.
Result<EnergyReport> report_energy(const History& history, const Prices& prices, const EnergyQuery& query);
/// The same, but the groups are left in `groups`, ready to be read.
Result<EnergyReport> report_energy(const History& history, const Prices& prices, EnergyQuery query,
                                   EnergyGroups* groups);

/// The job's energy at the mean price that its cards' energy had while it ran. If the price changed in that time, this
/// reads `history`, and without one gives nothing.
std::optional<double> job_cost(const Job& job, const Prices& prices, const History* history);

}  // namespace gpuwatt
