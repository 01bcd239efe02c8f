#pragma once

#include <string>
#include <vector>

#include "apps/gpuwatt/command_line/hosts.hpp"
#include "apps/gpuwatt/views/output.hpp"

namespace gpuwatt::cli {

/// The readings, the reason for each cap, the processes and whatever is wrong.
std::string status_view(const std::vector<HostReport>& reports, const Output& output);

/// Each card's cap, range and reason.
std::string caps_view(const std::vector<HostReport>& reports, const Output& output);

/// What is wrong on each host, one paragraph each; empty if nothing is.
std::string troubles_view(const std::vector<HostReport>& reports, const Output& output);

/// The changes of configuration that wait for a restart, if any do.
std::string restart_view(const std::vector<HostReport>& reports, const Output& output);

/// "419 W in all, from 2 cards"; empty for fewer.
std::string total_power_text(const std::vector<HostReport>& reports);

}  // namespace gpuwatt::cli
