#pragma once

#include <string>

#include "collectors/amdgpu/chips.hpp"
#include "collectors/amdgpu/sysfs.hpp"
#include "protocol/gpu.hpp"

namespace gpuwatt::amdgpu {

struct CapState {
  CapReading reading;
  Reason refusal;  ///< Why these limits allow no cap to be set; empty if they do.
};

/// power1_cap and its three limits. Reading any of them needs the firmware.
class CapFiles {
 public:
  CapFiles(Chip chip, const std::string& hwmon_folder);

  bool exist() const { return static_cast<bool>(cap_); }

  /// If the cap is the same as in `recent`, the limits are taken from there and not read.
  CapState read(ReadOutcome& outcome, const std::optional<CapState>& recent) const;

  /// Writes `watts` unless `live` rules it out. A failure of the write itself is also noted in `outcome`.
  Status write(int watts, const CapState& live, ReadOutcome& outcome) const;

 private:
  Chip chip_;
  std::string path_;
  Attribute cap_;
  Attribute min_;
  Attribute max_;
  Attribute default_;
};

}  // namespace gpuwatt::amdgpu
