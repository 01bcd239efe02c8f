#pragma once

#include <functional>
#include <string>

#include "collectors/amdgpu/discovery.hpp"
#include "collectors/amdgpu/sysfs.hpp"
#include "collectors/device.hpp"

namespace gpuwatt::amdgpu {

/// From the chip and from which files exist. A chip that is not known by its id has no lever.
ClockLever find_clock_lever(const CardPaths& card);

ClockSupport describe_clock_support(const CardPaths& card, const CollectorOptions& options);

/// How to add a card to `clock_limits`, with those that are there already.
Reason how_to_allow_clock(const std::string& id, const CollectorOptions& options);

/// Access to a card's files by name, so that tests can put a model of the driver behind ClockFiles.
struct ClockIo {
  /// Empty if there is no such file, and "" if it cannot be read.
  std::function<std::optional<std::string>(const char* file, ReadOutcome&)> read;
  std::function<Status(const char* file, const std::string& command, ReadOutcome&)> write;
};

ClockIo sysfs_clock_io(const std::string& device_folder);

/// The performance level, the level mask and the overdrive table. Each access needs the firmware. This is the only
/// code that writes to them, and all that it can write is "manual", "auto", "0 1", "s 1 MHZ" and "c".
class ClockFiles {
 public:
  ClockFiles(ClockLever lever, ClockIo io) : lever_(lever), io_(std::move(io)) {}

  Result<ClockReading> read(ReadOutcome& outcome);

  /// Writes unless `live` rules it out. A failure of the write itself is also noted in `outcome`.
  Status write(const ClockWrite& wanted, const ClockReading& live, ReadOutcome& outcome) const;

 private:
  Status read_table(ClockReading& reading, bool manual, ReadOutcome& outcome) const;
  Status write_ceiling(int mhz, int staged_mhz, ReadOutcome& outcome) const;
  Status write_under_manual(const ClockWrite& wanted, const ClockReading& live, ReadOutcome& outcome) const;

  ClockLever lever_;
  ClockIo io_;
  std::optional<int> game_mhz_;
};

/// Says which running program writes to the clock files; empty if none does.
std::string find_rival_program(const std::string& proc_root);

}  // namespace gpuwatt::amdgpu
