#pragma once

// The energy of one host or several, added up. Each report's document is an EnergyReport.

#include <limits>
#include <string>
#include <vector>

#include "apps/gpuwatt/views/totals.hpp"
#include "client/energy_sums.hpp"

namespace gpuwatt::cli {

/// The most named groups that a daemon gives in JSON.
inline constexpr std::size_t kMaxGroupsOfHost = 10'000;

struct EnergyChoice {
  bool grouped = false;
  bool group_periods = false;
  bool named = false;                                           ///< Whether only some names were asked for.
  std::size_t limit = std::numeric_limits<std::size_t>::max();  ///< Of named groups, after adding up.
};

/// Such as "3d4h". Empty for less than a second.
std::string format_gap(double seconds);
/// In the daemon's zone.
std::string range_heading(const EnergyReport& energy);
/// A line each for what the total leaves out and for what caps saved, if there is anything to say.
std::string gaps_and_savings(const FleetEnergy& sum);
/// With periods, each one's groups come first.
std::string groups_table(const char* title, const FleetEnergy& sum, const Output& output);

Totals energy_totals(const std::vector<HostReport>& reports, const EnergyChoice& choice);

/// A table of the groups, or one of the periods and one of the hosts.
std::string energy_totals_view(const std::vector<HostReport>& reports, const EnergyChoice& choice,
                               const Output& output);

/// A row for each group and currency, or for each host and period. Every row names the hosts that are missing.
std::string energy_totals_csv(const std::vector<HostReport>& reports, const EnergyChoice& choice);

/// What makes the sums less than they seem.
std::vector<std::string> energy_warnings(const std::vector<HostReport>& reports);

}  // namespace gpuwatt::cli
