#pragma once

// gpuwatt doctor --capture: the sysfs files that the amdgpu collector reads, as an archive for a bug report.

#include <string>
#include <vector>

#include "common/result.hpp"

namespace gpuwatt::doctor {

struct Capture {
  int cards = 0;
  std::vector<std::string> notes;  ///< What could not be read, and why. The archive has them too.
};

/// Writes a .tar.gz that unpacks to a tree for --sysfs-root. It wakes no card, and holds no serial number, unique id
/// or name of a host, user or process.
Result<Capture> write_capture(const std::string& sysfs_root, const std::string& archive);

}  // namespace gpuwatt::doctor
