#pragma once

// The driver's files that are kept open, and what their errors mean.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "collectors/procfs.hpp"
#include "common/clock.hpp"
#include "common/files.hpp"

namespace gpuwatt::amdgpu {

/// What the driver's answers to a series of reads say about the card.
struct ReadOutcome {
  bool answered = false;
  bool refused = false;    ///< EBUSY or EPERM: the card is asleep or resetting.
  bool timed_out = false;  ///< The firmware is stuck, and each further read would cost seconds.
  bool gone = false;
  bool tolerates_timeout = false;  ///< Takes the next timeout for a fault of that one file.

  void note_failure(int error_number);
  bool stopped() const { return timed_out || gone; }
};

/// An attribute that is kept open. Where the file is missing, every read gives nothing.
class Attribute {
 public:
  Attribute() = default;
  explicit Attribute(std::string path);

  explicit operator bool() const { return static_cast<bool>(file_); }

  /// The content, held in `page`; empty on failure. Nothing is read once `outcome` has stopped.
  std::string_view read(Page& page, ReadOutcome& outcome) const;
  std::optional<std::int64_t> integer(ReadOutcome& outcome) const;

 private:
  bool was_removed() const;

  std::string path_;
  Descriptor file_;
};

/// Reads "16.0 GT/s PCIe".
std::optional<double> parse_link_gigatransfers(std::string_view text);

/// Tells when a folder has had a file added, removed or replaced, or when a missing folder has appeared. sysfs itself
/// shows only the last of these: there, a removal makes reads fail with ENODEV, and RescanTimer finds new files.
class FolderWatch {
 public:
  explicit FolderWatch(std::string path);

  bool changed() const;
  std::uint64_t inode() const { return stamp_.inode; }

 private:
  struct Stamp {
    std::uint64_t inode = 0;
    std::chrono::nanoseconds changed_at{};
    bool operator==(const Stamp&) const = default;
  };
  Stamp take_stamp() const;

  std::string path_;
  Descriptor folder_;  ///< Kept open, since resolving the path would cost several times more than the check.
  Stamp stamp_;
  bool too_recent_;
};

/// When to open a card's files again, since sysfs gives no sign of a new one: after 1, 4 and 16 seconds, while the
/// driver may still be starting, and then once a minute.
class RescanTimer {
 public:
  bool due(Duration uptime) const { return uptime >= next_; }

  void done(Duration uptime) {
    next_ = uptime + gap_;
    gap_ = std::min<Duration>(4 * gap_, 1min);
  }

 private:
  Duration next_ = Duration::min();
  Duration gap_ = 1s;
};

}  // namespace gpuwatt::amdgpu
