#include "apps/gpuwatt/views/energy_totals.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/csv.hpp"
#include "common/format.hpp"
#include "common/text.hpp"
#include "common/time_input.hpp"

namespace gpuwatt::cli {
namespace {

std::vector<HostEnergy> answers_of(const std::vector<HostReport>& reports) {
  std::vector<HostEnergy> answers;
  for (const HostReport& report : reports) {
    if (!report.error) answers.push_back({decode<EnergyReport>(report.document), report.host, report.daemon.demo});
  }
  return answers;
}

FleetEnergy fleet_energy(std::span<const HostEnergy> answers, const EnergyChoice& choice) {
  FleetEnergy sum = add_up(answers);
  if (choice.grouped) sum.groups = group_totals(answers, choice.limit);
  return sum;
}

template <typename Sum>
std::string sums_table(const char* title, const std::vector<std::pair<std::string, Sum>>& rows, const Output& output) {
  Table table({{title}, {"ENERGY", Align::right}, {"COST", Align::right}, {"UNMEASURED", Align::right}, {""}});
  for (const auto& [label, sum] : rows) {
    table.add({label,
               format_quantity(sum.kwh, "kWh", 3),
               sum.cost_text(),
               {format_gap(sum.unmeasured_seconds), Style::warning},
               {sum.simulated ? "simulated" : "", Style::dim}});
  }
  return table.empty() ? "" : table.fit(output.columns()).render(output.color());
}

std::string period_label(const std::string& label, const PeriodTotal& period) {
  return label + (period.partial ? " (part)" : "");
}

/// `part` is the group's, of `all`.
std::vector<Cell> group_row(const std::string& period, const GroupTotal& group, const gpuwatt::EnergySum& part,
                            const gpuwatt::EnergySum& all) {
  const std::string name = group.name.empty() ? "(private)" : group.name.c_str();
  std::vector<std::string> marks;
  if (group.estimated) marks.emplace_back("estimated");
  if (group.simulated) marks.emplace_back("simulated");
  return {period,
          group.kind == GroupKind::named ? name : "(" + name + ")",
          format_quantity(part.kwh, "kWh", 3),
          format_percent(all.kwh > 0 ? std::optional(part.kwh.value_or(0) / *all.kwh) : std::nullopt),
          part.cost_text(),
          "",
          {join(marks, ", "), Style::dim},
          group.hosts.size() > 3 ? counted(group.hosts.size(), "host", "hosts") : join(group.hosts, ", ")};
}

std::vector<Cell> total_row(const std::string& period, const auto& all) {
  return {{period, Style::bold},
          {"Total", Style::bold},
          {format_quantity(all.kwh, "kWh", 3), Style::bold},
          {all.kwh > 0 ? format_percent(1.0) : "", Style::bold},
          {all.cost_text(), Style::bold},
          {format_gap(all.unmeasured_seconds), Style::warning}};
}

/// The cells kwh, cost, currency and simulated, of a sum in one currency.
std::string csv_sum(const gpuwatt::EnergySum& sum, const std::string& currency) {
  const bool priced = !sum.costs.empty() && sum.kwh_of_unknown_cost <= 0;
  const auto cost = priced ? std::optional(sum.costs.begin()->second) : std::nullopt;
  return fmt::format("{},{},{},{}", csv_number(sum.kwh), csv_number(cost), csv_text(currency), sum.simulated);
}

/// `missing` is the cell of the hosts that are missing.
std::string hosts_csv(const std::vector<HostEnergy>& answers, const std::string& missing) {
  std::string text = "host,period,kwh,cost,currency,simulated,partial,missing_hosts,unmeasured_seconds\n";
  for (const HostEnergy& answer : answers) {
    for (const PeriodEnergy& period : answer.periods) {
      if (!period.kwh && period.gaps.unmeasured_seconds == 0) continue;
      text += fmt::format("{},{},{},{},{},{},{},{},{}\n", csv_text(answer.host), csv_text(period.label),
                          csv_number(period.kwh), csv_number(period.cost), csv_text(answer.currency), answer.demo,
                          period.partial, missing, period.gaps.unmeasured_seconds);
    }
  }
  return text;
}

std::string groups_csv(std::vector<HostEnergy> answers, const EnergyChoice& choice, const std::string& missing) {
  std::string text =
      fmt::format("{}name,kind,kwh,cost,currency,simulated,estimated,hosts,missing_hosts,unmeasured_seconds\n",
                  choice.group_periods ? "period," : "");
  std::map<std::string, std::vector<HostEnergy>> by_currency;
  for (HostEnergy& answer : answers) by_currency[to_lower(answer.currency)].push_back(std::move(answer));
  for (const auto& [key, alike] : by_currency) {
    const std::string& currency = alike.front().currency;
    for (const GroupTotal& group : group_totals(alike, choice.limit)) {
      if (group.kind == GroupKind::other && choice.named && choice.limit == EnergyChoice().limit) continue;
      const auto row = [&](const auto& sum) {
        return fmt::format("{},{},{},{},{},{},{}\n", csv_text(group.name), group.kind, csv_sum(sum, currency),
                           group.estimated, csv_text(join(group.hosts, " ")), missing, sum.unmeasured_seconds);
      };
      if (!choice.group_periods) text += row(group);
      for (const auto& [label, sum] : group.periods.value_or(PeriodTotals())) text += csv_text(label) + "," + row(sum);
    }
  }
  return text;
}

}  // namespace

std::string format_gap(double seconds) {
  const Duration span = from_seconds(seconds);
  if (span < 1s) return "";
  return format_duration(span < 1h ? std::chrono::round<std::chrono::seconds>(span)
                                   : std::chrono::round<std::chrono::minutes>(span));
}

std::string range_heading(const EnergyReport& energy) {
  return fmt::format("From {} to {}\n", format_in_zone(energy.from, energy.time_zone),
                     format_in_zone(energy.to, energy.time_zone));
}

std::string gaps_and_savings(const FleetEnergy& sum) {
  std::string text;
  if (const auto gap = format_gap(sum.unmeasured_seconds); !gap.empty())
    text = fmt::format("For {} of this range a card was not measured, so that energy is missing.\n", gap);
  if (!sum.savings) return text;
  const auto lost = format_gap(sum.savings->seconds_lost);
  return text + fmt::format(
                    "Caps saved an estimated {}, and cost {} of time. This covers the {} of the energy for which a "
                    "curve was known.\n",
                    sum.savings->text(), lost.empty() ? "under a second" : lost,
                    format_percent(sum.kwh > 0 ? sum.savings->covered_kwh / *sum.kwh : 1));
}

std::string groups_table(const char* title, const FleetEnergy& sum, const Output& output) {
  Table table({{"PERIOD"},
               {title},
               {"ENERGY", Align::right},
               {"SHARE", Align::right},
               {"COST", Align::right},
               {"UNMEASURED", Align::right},
               {""},
               {"HOSTS"}});
  const bool by_period = !sum.groups->empty() && sum.groups->front().periods;
  for (const auto& [label, all] : by_period ? sum.periods : PeriodTotals()) {
    for (const GroupTotal& group : *sum.groups) {
      if (group.periods && group.periods->contains(label))
        table.add(group_row(period_label(label, all), group, group.periods->at(label), all));
    }
    table.add(total_row(period_label(label, all), all));
  }
  const std::string whole = by_period ? "All" : "";
  for (const GroupTotal& group : *sum.groups) table.add(group_row(whole, group, group, sum));
  if (table.empty()) return "";
  table.add(total_row(whole, sum));
  return table.fit(output.columns()).render(output.color());
}

Totals energy_totals(const std::vector<HostReport>& reports, const EnergyChoice& choice) {
  const FleetEnergy sum = fleet_energy(answers_of(reports), choice);
  return {encode(sum), sum.kwh ? sum.text() : "no energy was measured"};
}

std::string energy_totals_view(const std::vector<HostReport>& reports, const EnergyChoice& choice,
                               const Output& output) {
  const auto answers = answers_of(reports);
  const FleetEnergy sum = fleet_energy(answers, choice);
  if (answers.empty()) return "";
  if (choice.grouped)
    return paragraphs({range_heading(answers.front()), groups_table("NAME", sum, output), gaps_and_savings(sum)});
  std::vector<std::pair<std::string, PeriodTotal>> periods;
  for (const auto& [label, period] : sum.periods) periods.emplace_back(period_label(label, period), period);
  std::vector<std::pair<std::string, FleetEnergy>> hosts;
  hosts.reserve(answers.size());
  for (const HostEnergy& answer : answers) hosts.emplace_back(answer.host, add_up({&answer, 1}));
  return paragraphs({sums_table("PERIOD", periods, output), sums_table("HOST", hosts, output), gaps_and_savings(sum)});
}

std::string energy_totals_csv(const std::vector<HostReport>& reports, const EnergyChoice& choice) {
  const auto missing = csv_text(join(missing_hosts(reports), " "));
  return choice.grouped ? groups_csv(answers_of(reports), choice, missing) : hosts_csv(answers_of(reports), missing);
}

std::vector<std::string> energy_warnings(const std::vector<HostReport>& reports) {
  std::set<std::string> zones;
  std::vector<std::string> nameless;
  std::vector<std::string> cut;
  for (const HostEnergy& answer : answers_of(reports)) {
    zones.insert(answer.time_zone);
    if (!answer.groups) continue;
    const auto withheld = [](const EnergyGroup& group) { return group.name.empty(); };
    if (std::ranges::any_of(*answer.groups, withheld)) nameless.push_back(answer.host);
    if (std::cmp_greater_equal(std::ranges::count(*answer.groups, GroupKind::named, &EnergyGroup::kind),
                               kMaxGroupsOfHost))
      cut.push_back(answer.host);
  }
  std::vector<std::string> warnings;
  if (zones.size() > 1) {
    warnings.push_back(fmt::format("dates and periods are each host's own, and their time zones differ: {}",
                                   join({zones.begin(), zones.end()}, ", ")));
  }
  if (!nameless.empty())
    warnings.push_back("without a token, these hosts' users and jobs have no names: " + join(nameless, ", "));
  if (!cut.empty()) {
    warnings.push_back(
        fmt::format("these hosts name only their {} largest groups; shorten the range or give --name: {}",
                    kMaxGroupsOfHost, join(cut, ", ")));
  }
  return warnings;
}

}  // namespace gpuwatt::cli
