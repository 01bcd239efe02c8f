#pragma once

#include <memory>

#include "client/client.hpp"
#include "protocol/status.hpp"
#include "tools/measure/power/log.hpp"
#include "tools/measure/stoppable_thread.hpp"

namespace gpuwatt::measure {

/// Polls every GPU on a thread of its own, and logs the samples. Construction waits for the first poll.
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

  /// The time up to which all these logs have readings. One that has had none for a while is not waited for.
  double sampled_until(const PowerLogs& logs) const;

  /// From now on, keeps the highest sum of these logs' power readings.
  void watch_peak(const PowerLogs& logs);
  std::optional<double> peak_watts() const;

 private:
  struct Shared;

  double interval_seconds_;
  std::shared_ptr<Shared> shared_;
  StoppableThread thread_;
};

}  // namespace gpuwatt::measure
