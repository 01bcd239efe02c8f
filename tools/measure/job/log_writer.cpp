#include "tools/measure/job/log_writer.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "common/files.hpp"
#include "common/text.hpp"

namespace gpuwatt::measure {
namespace {

/// A descriptor's link has the mode in which its file was opened.
bool is_open_for_writing(const std::string& descriptor) {
  struct stat link {};
  return lstat(descriptor.c_str(), &link) == 0 && (link.st_mode & S_IWUSR) != 0;
}

}  // namespace

std::string LogWriter::find() const {
  // By name, since looking at every open file could block on a network's file system.
  std::error_code error;
  const auto log = std::filesystem::canonical(path_, error);
  if (error) return {};
  for (const auto& pid : list_folder("/proc")) {
    if (parse_integer(pid).value_or(getpid()) == getpid()) continue;
    for (const auto& number : list_folder("/proc/" + pid + "/fd")) {
      auto descriptor = fmt::format("/proc/{}/fd/{}", pid, number);
      if (std::filesystem::read_symlink(descriptor, error) == log && is_open_for_writing(descriptor)) return descriptor;
    }
  }
  return {};
}

std::optional<int> LogWriter::pid() const {
  return descriptor_.empty() ? std::nullopt : std::optional<int>(parse_integer(split(descriptor_, '/').at(2)));
}

bool LogWriter::has_gone() {
  if (found_ && !is_open_for_writing(descriptor_)) descriptor_ = find();
  return found_ && descriptor_.empty();
}

}  // namespace gpuwatt::measure
