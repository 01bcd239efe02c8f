#pragma once

#include <functional>

#include "tools/measure/lease.hpp"
#include "tools/measure/power/meter.hpp"
#include "tools/measure/signals.hpp"

namespace gpuwatt::measure {

/// Holds the scope of the leases that a process runs under. Its own lie within that scope, and so outrank them.
inline constexpr const char* kLeaseScopeVariable = "GPUWATT_LEASE_SCOPE";

inline constexpr Duration kSendLaterSpan = 10min;

/// What load, sweep and run all start with: the signals, the daemon if there is one, and a meter on the GPUs.
struct Context {
  using Tell = std::function<void(std::string_view message)>;

  /// If this box's daemon is not running, the GPUs are read directly under `sysfs_root`. Without one, that is an error.
  static Result<std::unique_ptr<Context>> open(const Client& client, const std::optional<std::string>& sysfs_root,
                                               Tell tell);

  ~Context();  // NOLINT(bugprone-exception-escape): the client's JSON calls are those that do not throw

  /// Holds `gpu` at a cap for as long as the context lives. It needs the daemon.
  Status take_lease(const GpuStatus& gpu, LeaseRequest request);

  /// The same, and tells if the card is not at that cap. `measuring` is as in LeaseRequest.
  Status hold_cap(const GpuStatus& gpu, const WattsSpec& watts, const std::string& holder, bool measuring = false);

  /// Tells the user now, and again in the report.
  void warn(const std::string& text);

  /// Moves every lease to this cap.
  Status set_caps(int watts) const;

  /// Why one of the leases is gone.
  std::optional<std::string> lease_failure() const;

  Signals signals;
  Tell tell;                     ///< Shows the user a message now.
  std::optional<Client> client;  ///< Empty without a daemon.
  DaemonInfo daemon;
  std::unique_ptr<PowerMeter> meter;
  std::vector<std::unique_ptr<Lease>> leases;
  std::string lease_scope;         ///< Empty until there is a lease.
  std::vector<std::string> notes;  ///< For the report.

  /// Once the context is gone, a process of its own tries this for kSendLaterSpan, until it returns true. So nobody
  /// has to wait for a daemon that is away.
  std::function<bool()> send_later;
};

}  // namespace gpuwatt::measure
