#pragma once

#include <memory>

#include "client/client.hpp"
#include "protocol/status.hpp"
#include "tools/measure/power/log.hpp"
#include "tools/measure/stoppable_thread.hpp"

namespace gpuwatt::measure {

/// Polls every GPU on a thread of its own, and logs its samples and its energy. Construction waits for the first poll.
class PowerMeter {
 public:
  /// Asks a daemon that samples every `interval_seconds`, through its restarts.
  PowerMeter(const Client& client, double interval_seconds);
  /// Reads this box's GPUs itself.
  explicit PowerMeter(const std::string& sysfs_root);

  /// As last seen.
  std::vector<GpuStatus> gpus() const;
  /// Blank for a GPU that is not among them.
  GpuStatus gpu(const std::string& id) const;

  /// Empty for a GPU that has not been seen. It lives as long as the meter's thread.
  const PowerLog& log(const std::string& id) const;

  /// The time up to which all these logs have readings and energy. One that has had none for a while is not waited for.
  double sampled_until(const PowerLogs& logs) const;

  /// From now on, meters these cards. Returns their logs.
  PowerLogs watch(const std::vector<std::string>& ids);

  /// Waits until the energy of the watched cards is known up to `time`, unless they rest or that takes too long.
  void await_energy(double time);

  /// The highest sum of the watched cards' power readings since the reset.
  std::optional<double> peak_watts() const;
  void reset_peak();

 private:
  struct Shared;

  double interval_seconds_;
  std::shared_ptr<Shared> shared_;
  StoppableThread thread_;
};

}  // namespace gpuwatt::measure
