#pragma once

// The events of several hosts, as one list that can be followed.

#include "client/fleet.hpp"

namespace gpuwatt {

struct HostEvent : Event {  // NOLINT(bugprone-exception-escape): it misreads Json's constructor.
  const HostReport* report = nullptr;
  Json json;  ///< As it was sent, with "host" if there are several.
};

/// Of reports that hold an EventList. In the order of time, but each host's in its own order, which holds even where
/// its clock was set back.
std::vector<HostEvent> merged_events(const std::vector<HostReport>& reports);

/// One host's events. It goes on by id instead of reading /stream, so that nothing is missed while the daemon or the
/// network is away.
struct EventReader {
  EventsQuery query;
  bool follows = false;
  bool started = false;

  /// An EventList: first what the query asks for, and then what came since.
  Result<Json> read(const Client& client);
};

}  // namespace gpuwatt
