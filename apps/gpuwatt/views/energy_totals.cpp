#include "apps/gpuwatt/views/energy_totals.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "client/energy_sums.hpp"
#include "common/csv.hpp"
#include "common/format.hpp"
#include "common/text.hpp"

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

std::string sums_table(const char* title, const std::vector<std::pair<std::string, gpuwatt::EnergySum>>& rows,
                       const Output& output) {
  Table table({{title}, {"ENERGY", Align::right}, {"COST", Align::right}, {""}});
  for (const auto& [label, sum] : rows)
    table.add(
        {label, format_quantity(sum.kwh, "kWh", 3), sum.cost_text(), {sum.simulated ? "simulated" : "", Style::dim}});
  return table.empty() ? "" : table.fit(output.columns()).render(output.color());
}

std::string group_totals_table(const FleetEnergy& sum, const Output& output) {
  Table table({{"NAME"}, {"ENERGY", Align::right}, {"SHARE", Align::right}, {"COST", Align::right}, {""}, {"HOSTS"}});
  for (const GroupTotal& group : *sum.groups) {
    const std::string name = group.name.empty() ? "(private)" : group.name.c_str();
    std::vector<std::string> marks;
    if (group.estimated) marks.emplace_back("estimated");
    if (group.simulated) marks.emplace_back("simulated");
    table.add({group.kind == GroupKind::named ? name : "(" + name + ")",
               format_quantity(group.kwh, "kWh", 3),
               format_percent(sum.kwh > 0 ? std::optional(group.kwh.value_or(0) / *sum.kwh) : std::nullopt),
               group.cost_text(),
               {join(marks, ", "), Style::dim},
               group.hosts.size() > 3 ? counted(group.hosts.size(), "host", "hosts") : join(group.hosts, ", ")});
  }
  return table.empty() ? "" : table.fit(output.columns()).render(output.color());
}

/// The cells kwh, cost, currency and simulated, of a sum in one currency.
std::string csv_sum(const gpuwatt::EnergySum& sum, const std::string& currency) {
  const bool priced = !sum.costs.empty() && sum.kwh_of_unknown_cost <= 0;
  const auto cost = priced ? std::optional(sum.costs.begin()->second) : std::nullopt;
  return fmt::format("{},{},{},{}", csv_number(sum.kwh), csv_number(cost), csv_text(currency), sum.simulated);
}

std::vector<std::string> host_csv_rows(const std::vector<HostEnergy>& answers) {
  std::vector<std::string> rows;
  for (const HostEnergy& answer : answers) {
    for (const auto& [label, sum] : add_up({&answer, 1}).periods) {
      rows.push_back(fmt::format("{},{},{},{}", csv_text(answer.host), csv_text(label), csv_sum(sum, answer.currency),
                                 sum.partial));
    }
  }
  return rows;
}

std::vector<std::string> group_csv_rows(std::vector<HostEnergy> answers, const EnergyChoice& choice) {
  std::map<std::string, std::vector<HostEnergy>> by_currency;
  for (HostEnergy& answer : answers) by_currency[to_lower(answer.currency)].push_back(std::move(answer));
  std::vector<std::string> rows;
  for (const auto& [key, alike] : by_currency) {
    const std::string& currency = alike.front().currency;
    for (const GroupTotal& group : group_totals(alike, choice.limit)) {
      const auto name = fmt::format("{},{},", csv_text(group.name), group.kind);
      const auto rest = fmt::format(",{},{}", group.estimated, csv_text(join(group.hosts, " ")));
      if (!choice.group_periods) rows.push_back(fmt::format("{}{}{}", name, csv_sum(group, currency), rest));
      for (const auto& [label, sum] : group.periods.value_or(PeriodTotals()))
        rows.push_back(fmt::format("{},{}{}{}", csv_text(label), name, csv_sum(sum, currency), rest));
    }
  }
  return rows;
}

}  // namespace

Totals energy_totals(const std::vector<HostReport>& reports, const EnergyChoice& choice) {
  const FleetEnergy sum = fleet_energy(answers_of(reports), choice);
  return {encode(sum), sum.kwh ? sum.text() : "no energy was measured"};
}

std::string energy_totals_view(const std::vector<HostReport>& reports, const EnergyChoice& choice,
                               const Output& output) {
  const auto answers = answers_of(reports);
  const FleetEnergy sum = fleet_energy(answers, choice);
  if (choice.grouped) {
    const auto range = answers.empty() ? ""
                                       : fmt::format("From {} to {}\n", format_local_time(answers.front().from),
                                                     format_local_time(answers.front().to));
    return paragraphs({range, group_totals_table(sum, output)});
  }
  std::vector<std::pair<std::string, gpuwatt::EnergySum>> periods;
  for (const auto& [label, period] : sum.periods)
    periods.emplace_back(label + (period.partial ? " (part)" : ""), period);
  std::vector<std::pair<std::string, gpuwatt::EnergySum>> hosts;
  hosts.reserve(answers.size());
  for (const HostEnergy& answer : answers) hosts.emplace_back(answer.host, add_up({&answer, 1}));
  return paragraphs({sums_table("PERIOD", periods, output), sums_table("HOST", hosts, output)});
}

std::string energy_totals_csv(const std::vector<HostReport>& reports, const EnergyChoice& choice) {
  std::string text = choice.grouped ? "name,kind,kwh,cost,currency,simulated,estimated,hosts,missing_hosts\n"
                                    : "host,period,kwh,cost,currency,simulated,partial,missing_hosts\n";
  if (choice.group_periods) text.insert(0, "period,");
  const auto missing = csv_text(join(missing_hosts(reports), " "));
  auto answers = answers_of(reports);
  for (const auto& row : choice.grouped ? group_csv_rows(std::move(answers), choice) : host_csv_rows(answers))
    text += fmt::format("{},{}\n", row, missing);
  return text;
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
