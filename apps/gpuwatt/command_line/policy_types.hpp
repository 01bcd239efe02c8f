#pragma once

// All that the command knows of each type of policy.

#include <string>
#include <vector>

#include "apps/gpuwatt/command_line/command.hpp"
#include "protocol/policies.hpp"

namespace gpuwatt::cli {

struct PolicySyntax {
  std::string_view type;
  std::vector<Option> options;  ///< The first chooses this type, and the others go with it.
  /// Leaves the type and the cards to the caller, and validation to the daemon.
  Result<PolicySpec> (*read)(const Arguments&);
  /// "210 W, mon-fri 09:00-18:00", "junction at 80 °C" or "520 W between the cards".
  std::string (*describe)(const PolicySpec&);
};

const std::vector<PolicySyntax>& policy_syntaxes();

}  // namespace gpuwatt::cli
