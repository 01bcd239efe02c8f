#include "apps/gpuwatt/views/totals.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "apps/gpuwatt/views/status.hpp"
#include "common/format.hpp"

namespace gpuwatt::cli {

void EnergySum::add(std::optional<double> more_kwh, std::optional<double> cost, const std::string& currency,
                    bool is_simulated) {
  if (!more_kwh) return;
  simulated |= is_simulated;
  kwh = kwh.value_or(0) + *more_kwh;
  if (cost) costs[currency] += *cost;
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

std::string counted(std::size_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

Result<int> report_totals(const Hosts& hosts, const std::vector<HostReport>& reports, const std::string& text,
                          const Totals& totals, Output& output) {
  if (!hosts.several() && reports.front().error) return *reports.front().error;
  if (!hosts.several()) return finish(output.report(reports.front().document, text));
  std::vector<HostReport> failed;
  std::ranges::copy_if(reports, std::back_inserter(failed),
                       [](const auto& report) { return report.error.has_value(); });
  const auto missing = missing_hosts(reports);
  const std::size_t answered = reports.size() - missing.size();
  Json document = hosts.to_json(reports);
  document["totals"] = answered > 0 ? totals.figures : Json();
  document["missing"] = missing;
  auto line =
      fmt::format("In all, from {} of {}: {}.", answered, counted(reports.size(), "host", "hosts"), totals.text);
  if (!missing.empty()) line += fmt::format(" Missing: {}.", join(missing, ", "));
  const auto summary = answered > 0 ? paragraphs({text, output.paint(line, Style::bold) + "\n"}) : "";
  return finish(output.report(document, summary + troubles_view(failed, output)), exit_status(reports));
}

}  // namespace gpuwatt::cli
