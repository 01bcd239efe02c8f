#pragma once

// Reading and changing the caps of some cards of one host.

#include <span>

#include "client/fleet.hpp"

namespace gpuwatt {

struct CapChange {
  std::optional<CapRequest> request;  ///< Without one, the cap is reset.
  bool only_temporary = false;
  bool dry_run = false;
  std::optional<std::string> until;  ///< A time to come, as typed, in the daemon's zone. It makes the cap temporary.
};

/// The document is one card's PowerCap or, for several or none that are named, CapResults.
Result<Json> read_caps(HostReport& report, std::span<const std::string> wanted);

/// Gives the daemon's answer with "changed" added, also to each card's part of it. The report keeps the cards as they
/// were before, and gets `results`. If the daemon answers card by card, a refusal is the report's error.
Result<Json> change_caps(const Client& client, HostReport& report, std::span<const std::string> wanted,
                         const CapChange& change);

/// Whether a request altered what is asked of a card, or brought it back to its cap. A policy's own moves do not count.
bool cap_differs(const PowerCap& before, const PowerCap& after);

}  // namespace gpuwatt
