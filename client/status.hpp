#pragma once

// What is going on at a host now.

#include <map>
#include <span>

#include "client/fleet.hpp"

namespace gpuwatt {

/// Keeps the `wanted` cards in the report, and adds its problems and tuning. The document is a GpuList with those.
Result<Json> read_status(const Client& client, HostReport& report, std::span<const std::string> wanted);

/// What a live view shows beside the status. A part that the daemon cannot give is empty.
struct Activity {
  std::map<std::string, SeriesReply> series;  ///< The power and the cap, by card.
  JobList running;
  std::optional<EnergyReport> today;

  GPUWATT_FIELDS(series, running, today)
};

/// The same as read_status(), but the document is an Activity, with series of about `points` values up to now.
Result<Json> read_activity(const Client& client, HostReport& report, std::span<const std::string> wanted,
                           std::size_t points);

struct PowerTotal {
  double watts = 0;
  std::size_t cards = 0;
};

/// Of the cards that count in a total, and whose power is known.
PowerTotal total_power(const std::vector<HostReport>& reports);

}  // namespace gpuwatt
