#pragma once

#include <optional>
#include <string>

#include "common/files.hpp"
#include "protocol/events.hpp"

namespace gpuwatt {

/// The file `lock` in the state folder. It keeps a second daemon out, and is empty unless one runs or has ended
/// uncleanly. Only the daemon's user can open it, so no other can take the lock.
class StateLock {
 public:
  /// Makes the folder if need be. On a disk that takes no new file, it goes on without a lock.
  Status take(const std::string& state_dir);

  /// Marks this run as under way. Gives the event daemon_crashed if the last one never ended.
  std::optional<Event> begin_run(const std::string& boot_id);
  void end_run();

 private:
  Descriptor file_;
};

}  // namespace gpuwatt
