#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "collectors/amdgpu/fdinfo.hpp"
#include "collectors/amdgpu/kfd.hpp"
#include "collectors/processes.hpp"
#include "common/clock.hpp"
#include "protocol/gpu.hpp"

namespace gpuwatt::amdgpu {

/// Who holds memory on which card. KFD lists its processes. Other clients can be found only by searching all of /proc,
/// so that is done when memory appears that no known process accounts for, and otherwise seldom.
class ProcessTable {
 public:
  /// By PCI address. GTT counts only on the cards whose sample has it.
  using MemoryByCard = std::map<std::string, Sample>;

  explicit ProcessTable(const CollectorOptions& options) : proc_root_(options.proc_root), names_(options) {}

  /// The processes on each card, by PCI address, in order of pid.
  std::map<std::string, std::vector<Process>> update(const std::vector<KfdUsage>& kfd_usage, const MemoryByCard& memory,
                                                     Duration uptime);

  /// Whether the card has much memory that no listed process holds, while some processes may not be looked at.
  bool has_unseen_holders(const std::string& address) const;

 private:
  struct Held {
    std::int64_t vram_bytes = 0;
    std::int64_t gtt_bytes = 0;
    bool computes = false;
    double engine_ratio = 0;
  };
  /// By PCI address and pid.
  using HeldByProcess = std::map<std::string, std::map<int, Held>>;
  using BytesByCard = std::map<std::string, std::int64_t>;

  struct EngineTime {
    std::int64_t total_ns = 0;
    Duration read_at{};
    double ratio = 0;
  };

  HeldByProcess read_held(const std::vector<KfdUsage>& kfd_usage, const MemoryByCard& memory, Duration uptime);
  double engine_ratio(DrmDescriptor descriptor, std::int64_t total_ns, Duration uptime);
  static BytesByCard unexplained(const HeldByProcess& held, const MemoryByCard& memory);
  bool unexplained_grew(const BytesByCard& now_unexplained);
  void search(Duration uptime);

  std::string proc_root_;
  ProcessNames names_;
  std::vector<DrmDescriptor> descriptors_;
  std::map<DrmDescriptor, EngineTime> engine_times_;
  bool search_refused_ = false;
  BytesByCard unexplained_;
  BytesByCard min_unexplained_;  ///< Since the last search.
  Duration earliest_search_ = Duration::min();
  Duration latest_search_ = Duration::min();
  Duration search_gap_{};
};

}  // namespace gpuwatt::amdgpu
