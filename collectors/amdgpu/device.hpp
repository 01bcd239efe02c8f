#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "collectors/amdgpu/discovery.hpp"
#include "collectors/device.hpp"

namespace gpuwatt::amdgpu {

/// State that the collector's thread and a card's thread share.
class SharedCardState {
 public:
  /// Set by the collector. A ROCm process keeps the card awake until it ends.
  std::atomic<bool> has_rocm_process = false;

  /// Set by the card's thread, the only one that may read the cap's limits.
  void set_cap_refusal(const Reason& refusal) {
    const std::lock_guard lock(mutex_);
    cap_refusal_ = refusal;
  }

  Reason cap_refusal() const {
    const std::lock_guard lock(mutex_);
    return cap_refusal_;
  }

 private:
  mutable std::mutex mutex_;
  Reason cap_refusal_;
};

/// The Device opens its files at first use.
std::unique_ptr<Device> make_device(CardPaths card, const CollectorOptions& options,
                                    std::shared_ptr<SharedCardState> shared);

}  // namespace gpuwatt::amdgpu
