#pragma once

// Reports that add up what several hosts answered.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "apps/gpuwatt/command_line/hosts.hpp"
#include "apps/gpuwatt/views/output.hpp"

namespace gpuwatt::cli {

/// Energy, and its cost in each currency.
struct EnergySum {
  std::optional<double> kwh;
  std::map<std::string, double> costs;
  double kwh_of_unknown_cost = 0;  ///< The part that `costs` leaves out.
  bool simulated = false;          ///< Whether any of it is.

  void add(std::optional<double> more_kwh, std::optional<double> cost, const std::string& currency, bool is_simulated);
  /// "1.20 EUR + 0.35 USD", marked if it leaves energy out; empty if nothing had a price.
  std::string cost_text() const;
  /// "3.500 kWh, 1.20 EUR".
  std::string text() const;

  GPUWATT_FIELDS(kwh, costs, kwh_of_unknown_cost, simulated)
};

struct Totals {  // NOLINT(bugprone-exception-escape): it misreads Json's constructor.
  Json figures;
  std::string text;  ///< The same for people, as in "3 policies".
};

/// "1 job" or "3 jobs".
std::string counted(std::size_t count, std::string_view one, std::string_view many);

/// Writes a command's report and gives its exit status. For one host that is its document or `text`, or else its error.
/// For several it adds the totals, the hosts that they leave out, and why.
Result<int> report_totals(const Hosts& hosts, const std::vector<HostReport>& reports, const std::string& text,
                          const Totals& totals, Output& output);

}  // namespace gpuwatt::cli
