#include "common/files.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <ctime>
#include <system_error>

#include "common/text.hpp"

namespace gpuwatt {

Descriptor::~Descriptor() {
  if (fd_ < 0) return;
  const int error_number = errno;  // A caller may still be about to report an earlier failure.
  ::close(fd_);
  errno = error_number;
}

Descriptor Descriptor::open(const std::string& path, int flags, mode_t mode) {
  return Descriptor(::open(path.c_str(), flags | O_CLOEXEC, mode));
}

std::string errno_text(int error_number) {
  return std::generic_category().message(error_number);
}

Error file_error(std::string_view action, std::string_view path, int error_number) {
  return {error_number == ENOENT ? Fault::not_found : Fault::system,
          fmt::format("cannot {} {}: {}", action, path, errno_text(error_number))};
}

bool path_exists(const std::string& path) {
  return ::access(path.c_str(), F_OK) == 0;
}

Result<std::string> read_file(const std::string& path, std::size_t max_bytes) {
  const auto file = Descriptor::open(path, O_RDONLY);
  if (!file) return file_error("open", path);
  std::string content;
  std::array<char, 4096> block;
  while (content.size() <= max_bytes) {
    const ssize_t count = ::read(file.get(), block.data(), block.size());
    if (count == 0) return content;
    if (count > 0) content.append(block.data(), count);
    if (count < 0 && errno != EINTR) return file_error("read", path);
  }
  return file_error("read", path, EFBIG);
}

Result<std::string> read_token_file(const std::string& path) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const auto content = read_file(path, 4096);
  if (!content) return content.error();
  const auto token =
      trim(std::string_view(*content).substr(content->starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0));
  if (!token.empty() && std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; }))
    return std::string(token);
  return bad_input(path + " must hold the token alone: one word of printable ASCII");
}

Result<std::string> path_of_secret(const std::string& text) {
  const bool plain = text.find_first_of(std::string_view("\0\n", 2)) == std::string::npos;
  if (plain && (text.starts_with('/') || text.starts_with("./") || path_exists(text))) return text;
  return bad_input("expected the path of a file, starting with / or ./; a token or a key goes into that file");
}

std::vector<std::string> list_folder(const std::string& path) {
  std::vector<std::string> names;
  DIR* const folder = ::opendir(path.c_str());
  if (folder == nullptr) return names;
  while (const dirent* entry = ::readdir(folder)) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  ::closedir(folder);
  std::sort(names.begin(), names.end());
  return names;
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(fd, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(count);
  }
  return true;
}

Status replace_file(const std::string& path, std::string_view content, mode_t mode) {
  const std::string draft = path + ".new";
  ::unlink(draft.c_str());
  const auto file = Descriptor::open(draft, O_WRONLY | O_CREAT | O_EXCL, mode);
  if (!file) return file_error("create", draft);
  if (::fchmod(file.get(), mode) != 0 || !write_all(file.get(), content) || ::fsync(file.get()) != 0 ||
      ::rename(draft.c_str(), path.c_str()) != 0) {
    const int error_number = errno;
    ::unlink(draft.c_str());
    return file_error("write", path, error_number);
  }
  return sync_parent_folder(path);
}

Status sync_parent_folder(const std::string& path) {
  const auto slash = path.rfind('/');
  const std::string parent = slash == std::string::npos ? "." : path.substr(0, slash + 1);
  const auto folder = Descriptor::open(parent, O_RDONLY | O_DIRECTORY);
  // EINVAL: the file system has no way to sync a folder.
  if (!folder || (::fsync(folder.get()) != 0 && errno != EINVAL)) return file_error("sync", parent);
  return {};
}

Result<std::string> move_aside(const std::string& path) {
  const auto stem = fmt::format("{}.damaged-{}", path, std::time(nullptr));
  std::string aside = stem;
  for (int copy = 2; path_exists(aside); ++copy) aside = fmt::format("{}-{}", stem, copy);
  if (::rename(path.c_str(), aside.c_str()) != 0) return file_error("move aside", path);
  return aside;
}

}  // namespace gpuwatt
