#include "apps/gpuwatt/views/totals.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "apps/gpuwatt/views/status.hpp"
#include "common/format.hpp"

namespace gpuwatt::cli {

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
