#pragma once

#include <span>
#include <string>
#include <vector>

#include "apps/gpuwatt/command_line/hosts.hpp"
#include "apps/gpuwatt/views/output.hpp"
#include "protocol/policies.hpp"
#include "protocol/status.hpp"

namespace gpuwatt::cli {

/// A row for each policy of each host. One that was just set says whether it changed, and has its warnings below.
std::string policies_view(const std::vector<HostReport>& reports, const Output& output);

/// One policy in full, with the effects of a dry run if it has them. `gpus` is the daemon's, for their indexes.
std::string policy_view(const PolicyReply& policy, std::span<const GpuStatus> gpus, const Output& output);

}  // namespace gpuwatt::cli
