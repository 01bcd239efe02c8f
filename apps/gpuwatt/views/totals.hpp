#pragma once

// Reports that add up what several hosts answered.

#include <string>
#include <vector>

#include "apps/gpuwatt/command_line/hosts.hpp"
#include "apps/gpuwatt/views/output.hpp"
#include "client/energy_sums.hpp"

namespace gpuwatt::cli {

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
