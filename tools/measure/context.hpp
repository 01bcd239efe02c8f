#pragma once

#include <functional>

#include "tools/measure/lease.hpp"
#include "tools/measure/power/meter.hpp"
#include "tools/measure/signals.hpp"

namespace gpuwatt::measure {

/// What load, sweep and run all start with: the signals, the daemon if there is one, and a meter on the GPUs.
struct Context {
  using Tell = std::function<void(std::string_view message)>;

  /// If this box's daemon is not running, the GPUs are read directly under `sysfs_root`. Without one, that is an error.
  static Result<std::unique_ptr<Context>> open(const Client& client, const std::optional<std::string>& sysfs_root,
                                               Tell tell);

  /// Holds `gpu` at a cap for as long as the context lives. It needs the daemon.
  Status hold_cap(const GpuStatus& gpu, const WattsSpec& watts, const std::string& holder);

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
  std::vector<std::string> notes;  ///< For the report.
};

}  // namespace gpuwatt::measure
