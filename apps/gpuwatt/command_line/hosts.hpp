#pragma once

// From the global options to clients of the daemons that they name.

#include "apps/gpuwatt/command_line/arguments.hpp"
#include "client/fleet.hpp"

namespace gpuwatt::cli {

/// For a command that talks to one daemon: several hosts are refused. It makes no connection.
Result<Client> open_client(const Arguments& arguments);

/// The daemons of a command that takes several hosts. A hosts file always counts as several, so that a script's input
/// keeps its shape as the file shrinks.
struct Hosts : Fleet {
  /// `timeout` is the default of --request-timeout.
  static Result<Hosts> open(const Arguments& arguments, Duration timeout = ClientConfig().timeout);

  /// One daemon's document with any "error" added; for several, {"hosts": [{"host", "ok", ...the same}]}, with
  /// "changed" if any document has that.
  Json to_json(const std::vector<HostReport>& reports) const;
};

/// 0 if no host failed; the failures' exit status if they agree, and otherwise kExitFailed.
int exit_status(const std::vector<HostReport>& reports);

}  // namespace gpuwatt::cli
