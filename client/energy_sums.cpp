#include "client/energy_sums.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "common/format.hpp"
#include "common/text.hpp"

namespace gpuwatt {
namespace {

void add_periods(PeriodTotals& totals, const std::vector<PeriodEnergy>& periods, const HostEnergy& answer) {
  for (const PeriodEnergy& period : periods) {
    PeriodTotal& total = totals[period.label];
    total.add(period.kwh, period.cost, answer.currency, answer.demo);
    total.partial |= period.partial;
    total.unmeasured_seconds = std::max(total.unmeasured_seconds, period.gaps.unmeasured_seconds);
  }
}

/// Each host numbers its own runs, while a user, a Slurm job or a pod has one name everywhere.
using GroupIdentity = std::tuple<GroupKind, std::string, std::string>;

GroupIdentity identity_of(const EnergyGroup& group, const HostEnergy& answer) {
  const bool is_run = answer.group == Grouping::job && group.name.starts_with("run:");
  return {group.kind, group.name, is_run ? answer.host : ""};
}

/// Each group's place among all, with the largest named one at 0.
std::map<GroupIdentity, std::size_t> rank_groups(std::span<const HostEnergy> answers) {
  std::map<GroupIdentity, double> kwh;
  for (const HostEnergy& answer : answers) {
    for (const EnergyGroup& group : *answer.groups) kwh[identity_of(group, answer)] += group.kwh;
  }
  std::vector<std::pair<GroupIdentity, double>> ranked(kwh.begin(), kwh.end());
  std::ranges::stable_sort(ranked, {}, [](const auto& entry) { return std::pair(get<0>(entry.first), -entry.second); });
  std::map<GroupIdentity, std::size_t> ranks;
  for (const auto& entry : ranked) ranks.emplace(entry.first, ranks.size());
  return ranks;
}

}  // namespace

void EnergySum::add(std::optional<double> more_kwh, std::optional<double> cost, const std::string& currency,
                    bool is_simulated) {
  if (!more_kwh) return;
  simulated |= is_simulated;
  kwh = kwh.value_or(0) + *more_kwh;
  const auto known = std::ranges::find(costs, to_lower(currency), [](auto& entry) { return to_lower(entry.first); });
  if (cost) costs[known != costs.end() ? known->first : currency] += *cost;
  if (!cost) kwh_of_unknown_cost += *more_kwh;
}

std::string EnergySum::cost_text() const {
  std::vector<std::string> parts;
  for (const auto& [currency, cost] : costs)
    parts.push_back(format_quantity(cost, currency, std::abs(cost) < 0.1 ? 4 : 2));
  if (!parts.empty() && kwh_of_unknown_cost > 0)
    parts.push_back(format_figure(kwh_of_unknown_cost) + " kWh of unknown cost");
  return join(parts, " + ");
}

std::string EnergySum::text() const {
  return format_figure(kwh) + (simulated ? " kWh with simulated cards" : " kWh") + (costs.empty() ? "" : ", ") +
         cost_text();
}

std::vector<GroupTotal> group_totals(std::span<const HostEnergy> answers, std::size_t limit) {
  const auto ranks = rank_groups(answers);
  std::map<std::pair<GroupKind, std::size_t>, GroupTotal> totals;
  for (const HostEnergy& answer : answers) {
    for (const EnergyGroup& group : *answer.groups) {
      const std::size_t rank = ranks.at(identity_of(group, answer));
      const GroupKind kind = group.kind == GroupKind::named && rank >= limit ? GroupKind::other : group.kind;
      GroupTotal& total = totals[{kind, kind == GroupKind::named ? rank : 0}];
      total.name = kind == GroupKind::named ? group.name : OptionalText(std::string(name_of(kind)));
      total.kind = kind;
      total.add(group.kwh, group.cost, answer.currency, answer.demo);
      total.estimated |= group.estimated;
      total.unmeasured_seconds = std::max(total.unmeasured_seconds, answer.gaps.unmeasured_seconds);
      if (total.hosts.empty() || total.hosts.back() != answer.host) total.hosts.push_back(answer.host);
      if (group.periods) add_periods(total.periods ? *total.periods : total.periods.emplace(), *group.periods, answer);
    }
  }
  std::vector<GroupTotal> groups;
  groups.reserve(totals.size());
  for (auto& [place, total] : totals) groups.push_back(std::move(total));
  return groups;
}

FleetEnergy add_up(std::span<const HostEnergy> answers) {
  FleetEnergy sum;
  for (const HostEnergy& answer : answers) {
    sum.add(answer.total_kwh, answer.total_cost, answer.currency, answer.demo);
    add_periods(sum.periods, answer.periods, answer);
    sum.unmeasured_seconds = std::max(sum.unmeasured_seconds, answer.gaps.unmeasured_seconds);
    if (!answer.savings) continue;
    SavingsTotal& savings = sum.savings ? *sum.savings : sum.savings.emplace();
    savings.add(answer.savings->kwh, answer.savings->cost, answer.currency, answer.demo);
    savings.seconds_lost += answer.savings->seconds_lost;
    savings.covered_kwh += answer.savings->covered_kwh;
  }
  // Before the first energy, a default range is only longer than the history.
  sum.periods.erase(sum.periods.begin(),
                    std::ranges::find_if(sum.periods, [](auto& entry) { return entry.second.kwh.has_value(); }));
  return sum;
}

}  // namespace gpuwatt
