#pragma once

// Programs that reach a card through /dev/dri (Vulkan, OpenGL, video), as /proc/PID/fdinfo shows them.

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuwatt::amdgpu {

struct DrmClient {
  std::string pci_address;
  std::string id;  ///< The same for every copy of the descriptor.
  std::int64_t vram_bytes = 0;
  std::int64_t gtt_bytes = 0;
  std::int64_t engine_ns = 0;  ///< Of the graphics and compute engines, since it was opened. The others draw little.
};

/// Gives nothing unless the descriptor is an amdgpu one.
std::optional<DrmClient> parse_fdinfo(std::string_view text);

struct DrmDescriptor {
  int pid = 0;
  int number = 0;

  auto operator<=>(const DrmDescriptor&) const = default;  // NOLINT(modernize-use-nullptr): it misreads <=>.
};

std::optional<DrmClient> read_drm_client(const std::string& proc_root, DrmDescriptor descriptor);

struct DrmSearch {
  std::vector<DrmDescriptor> found;  ///< One for each client: where a descriptor was inherited, that of the lowest pid.
  int steps = 0;                     ///< The processes and descriptors looked at, as a measure of the cost.
  bool refused = false;              ///< Whether any process may not be looked at.
};

/// Looks at every descriptor of every process, which is slow.
DrmSearch find_drm_descriptors(const std::string& proc_root);

}  // namespace gpuwatt::amdgpu
