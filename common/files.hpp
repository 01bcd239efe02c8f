#pragma once

#include <sys/types.h>

#include <cerrno>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/result.hpp"

namespace gpuwatt {

/// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  /// open(2) with O_CLOEXEC. On failure the result is false and errno says why.
  static Descriptor open(const std::string& path, int flags, mode_t mode = 0);

  explicit operator bool() const { return fd_ >= 0; }
  int get() const { return fd_; }
  /// Hands the descriptor over to the caller.
  int release() { return std::exchange(fd_, -1); }

 private:
  int fd_ = -1;
};

/// "cannot <action> <path>: <reason>". ENOENT gives Fault::not_found, anything else Fault::system.
Error file_error(std::string_view action, std::string_view path, int error_number = errno);

std::string errno_text(int error_number);

bool path_exists(const std::string& path);

/// Reads to the end, so it suits procfs and sysfs, whose sizes mean nothing.
Result<std::string> read_file(const std::string& path, std::size_t max_bytes = std::size_t{16} << 20);

/// A file that holds one word of printable ASCII.
Result<std::string> read_token_file(const std::string& path);

/// For a setting that names the file of a secret, where the secret itself may have been pasted. Only what is surely a
/// path is taken, since paths are logged and served.
Result<std::string> path_of_secret(const std::string& text);

/// The names in a folder, sorted; none if it cannot be read.
std::vector<std::string> list_folder(const std::string& path);

/// Writes all of `bytes`, or returns false with errno set.
bool write_all(int fd, std::string_view bytes);

/// Replaces a file so that a crash or a power cut leaves the old content or the new, whole.
Status replace_file(const std::string& path, std::string_view content, mode_t mode);

/// Makes a rename or a new name durable, by syncing the folder that holds `path`.
Status sync_parent_folder(const std::string& path);

/// Renames a damaged file to "<path>.damaged-<unix seconds>", never over another, and returns the new path.
Result<std::string> move_aside(const std::string& path);

}  // namespace gpuwatt
