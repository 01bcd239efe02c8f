#pragma once

// KFD, the part of the driver that ROCm talks to: its list of GPUs, and what each of its processes holds.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuwatt::amdgpu {

/// A GPU, or one partition of it.
struct KfdNode {
  std::string gpu_id;
  std::string pci_address;
  std::string architecture;
  std::optional<int> compute_units;
};

/// Reads a node's `properties`; gives nothing for a CPU. `gpu_id` is left empty.
std::optional<KfdNode> parse_kfd_node(std::string_view properties);

struct KfdTopology {
  std::vector<KfdNode>
      nodes;             ///< The GPUs, in the order in which ROCm numbers them. A partition has its card's address.
  bool refused = false;  ///< Some are missing, since the reader's device cgroup does not allow their cards.
};

KfdTopology read_kfd_topology(const std::string& sysfs_root);

/// What one process holds on one card.
struct KfdUsage {
  std::string pci_address;  ///< Empty if the card's node is refused.
  int pid = 0;
  std::int64_t vram_bytes = 0;
};

/// An entry for each ROCm process and each GPU that it can see, whether or not it has memory there.
std::vector<KfdUsage> read_kfd_usage(const std::string& sysfs_root, const KfdTopology& topology);

}  // namespace gpuwatt::amdgpu
