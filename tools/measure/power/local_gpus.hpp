#pragma once

#include <map>

#include "collectors/device.hpp"
#include "collectors/energy_trace.hpp"
#include "protocol/status.hpp"

namespace gpuwatt::measure {

/// This box's GPUs, read without a daemon and never written to. It is made, used and destroyed on one thread.
class LocalGpus {
 public:
  explicit LocalGpus(const std::string& sysfs_root);

  /// In the daemon's order. Of the cap only `watts` is set, and there are no processes.
  std::vector<GpuStatus> read();

  /// The time of the latest reading of a card that read() gave, and its energy since the last call.
  EnergyPoint take_energy(const std::string& id);

 private:
  struct OpenDevice {
    std::string binding;
    std::unique_ptr<Device> device;
    EnergyTrace trace;
    double taken_until = 0;
  };

  GpuStatus read(const DetectedGpu& detected);

  std::vector<std::shared_ptr<Collector>> collectors_;
  std::map<std::string, OpenDevice> devices_;
};

}  // namespace gpuwatt::measure
