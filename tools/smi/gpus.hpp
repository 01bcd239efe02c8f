#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "client/client.hpp"
#include "collectors/device.hpp"
#include "tools/smi/request.hpp"

namespace gpuwatt::smi {

/// Gets the cards from the daemon and, for as long as this box's own does not answer, from the hardware.
class GpuReader {
 public:
  /// Without a client it always reads the hardware.
  GpuReader(const Request& request, std::optional<Client> client);

  /// One vendor's cards, sorted. Their `index` is the runtime's: what CUDA_VISIBLE_DEVICES and HIP_VISIBLE_DEVICES mean
  /// by that number.
  Result<std::vector<GpuStatus>> read();

 private:
  struct OpenDevice {
    std::string binding;
    std::unique_ptr<Device> device;
  };

  Result<std::vector<GpuStatus>> read_hardware();
  GpuStatus read_gpu(const DetectedGpu& found);

  std::optional<Vendor> vendor_;
  std::optional<Client> client_;
  CollectorOptions collector_options_;
  std::vector<std::string> collector_names_;
  std::vector<std::shared_ptr<Collector>> collectors_;
  std::map<std::string, OpenDevice> devices_;
};

}  // namespace gpuwatt::smi
