#pragma once

#include "collectors/device.hpp"
#include "collectors/energy_meter.hpp"
#include "protocol/status.hpp"

namespace gpuwatt::measure {

/// This box's GPUs, read without a daemon and never written to. It is made, used and destroyed on one thread.
class LocalGpus {
 public:
  explicit LocalGpus(const std::string& sysfs_root);

  /// In the daemon's order. Of the cap only `watts` is set, and there are no processes.
  std::vector<GpuStatus> read();

 private:
  struct OpenDevice {
    std::string binding;
    std::unique_ptr<Device> device;
    EnergyMeter energy{1s};
  };

  GpuStatus read(const DetectedGpu& detected);

  std::vector<std::shared_ptr<Collector>> collectors_;
  std::map<std::string, OpenDevice> devices_;
};

}  // namespace gpuwatt::measure
