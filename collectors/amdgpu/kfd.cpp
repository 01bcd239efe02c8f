#include "collectors/amdgpu/kfd.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <limits>

#include "collectors/amdgpu/sysfs.hpp"
#include "common/text.hpp"

namespace gpuwatt::amdgpu {
namespace {

/// Adds what one context of a process holds, and returns whether that is anything.
bool read_context(const std::string& folder, int pid, const KfdTopology& topology, std::vector<KfdUsage>& usage) {
  constexpr std::int64_t kMaxBytes = std::int64_t{1} << 50;
  constexpr std::string_view kPrefix = "vram_";
  bool holds = false;
  const auto read = [&](std::string_view gpu_id, const std::string& address) {
    const auto text = read_text(fmt::format("{}/{}{}", folder, kPrefix, gpu_id));
    if (text.empty()) return;
    // The driver's count can run below zero, which shows as a huge number.
    const auto bytes = parse_integer(text).value_or(0);
    usage.push_back({address, pid, bytes > 0 && bytes < kMaxBytes ? bytes : 0});
    holds |= usage.back().vram_bytes > 0;
  };
  for (const KfdNode& node : topology.nodes) read(node.gpu_id, node.pci_address);
  if (!topology.refused) return holds;
  for (const std::string& name : list_folder(folder)) {
    if (!name.starts_with(kPrefix)) continue;
    const auto gpu_id = name.substr(kPrefix.size());
    if (std::ranges::count(topology.nodes, gpu_id, &KfdNode::gpu_id) == 0) read(gpu_id, "");
  }
  return holds;
}

}  // namespace

std::optional<KfdNode> parse_kfd_node(std::string_view properties) {
  const auto property = [&](std::string_view name) {
    const auto value = parse_integer(find_value(properties, name, ' ')).value_or(0);
    return std::clamp<std::int64_t>(value, 0, std::numeric_limits<int>::max());
  };
  const auto simds = property("simd_count");
  if (simds == 0) return std::nullopt;
  KfdNode node;
  const auto location = property("location_id");
  node.pci_address = fmt::format("{:04x}:{:02x}:{:02x}.{}", property("domain"), location >> 8 & 0xFF,
                                 location >> 3 & 31, location & 7);
  // Two decimal digits a part, of which the last two are named in hexadecimal: 90010 is gfx90a.
  if (const auto target = property("gfx_target_version"); target > 0) {
    node.architecture = fmt::format("gfx{}{:x}{:x}", target / 10000, target / 100 % 100, target % 100);
  }
  if (const auto simds_per_unit = property("simd_per_cu"); simds_per_unit > 0) {
    node.compute_units = static_cast<int>(simds / simds_per_unit);
  }
  return node;
}

KfdTopology read_kfd_topology(const std::string& sysfs_root) {
  const std::string folder = sysfs_root + "/class/kfd/kfd/topology/nodes";
  KfdTopology topology;
  for (const int number : list_numbers(folder)) {
    const std::string properties = read_text(fmt::format("{}/{}/properties", folder, number));
    topology.refused |= properties.empty() && errno == EPERM;
    auto node = parse_kfd_node(properties);
    if (!node) continue;
    node->gpu_id = read_text(fmt::format("{}/{}/gpu_id", folder, number));
    // A partition's number stands where the PCI function would.
    if (!path_exists(sysfs_root + "/bus/pci/devices/" + node->pci_address + "/drm")) node->pci_address.back() = '0';
    topology.nodes.push_back(std::move(*node));
  }
  return topology;
}

std::vector<KfdUsage> read_kfd_usage(const std::string& sysfs_root, const KfdTopology& topology) {
  const std::string processes = sysfs_root + "/class/kfd/kfd/proc";
  std::vector<KfdUsage> usage;
  if (topology.nodes.empty() && !topology.refused) return usage;
  for (const int pid : list_numbers(processes)) {
    const std::string folder = fmt::format("{}/{}", processes, pid);
    if (read_context(folder, pid, topology, usage)) continue;
    // A virtual machine's monitor keeps its guests' memory in secondary contexts.
    for (const std::string& name : list_folder(folder)) {
      if (name.starts_with("context_")) read_context(fmt::format("{}/{}", folder, name), pid, topology, usage);
    }
  }
  return usage;
}

}  // namespace gpuwatt::amdgpu
