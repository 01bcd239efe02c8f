// Preloaded into the daemon, this stands in for fsync, and keeps in $DISK_SHIM_FOLDER what POSIX promises to be on the
// disk: a file's content at its last sync, under its inode's number, and the names in a folder at its last sync, in
// "names". A test steers it with files there: "hang" holds every sync, and "skip-file" and "skip-folder" take out
// those.

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <string>

namespace {

namespace fs = std::filesystem;

/// A link keeps the number from being used again. Empty if the file has gone.
std::string pinned_inode(const fs::path& file, const fs::path& kept) {
  struct stat status {};
  if (::stat(file.c_str(), &status) != 0) return {};
  std::string inode = std::to_string(status.st_ino);
  std::error_code pinned_already;
  fs::create_hard_link(file, kept / (inode + ".link"), pinned_already);
  return inode;
}

int keep(int fd) {
  static std::mutex mutex;
  const fs::path kept = std::getenv("DISK_SHIM_FOLDER");
  while (fs::exists(kept / "hang")) ::usleep(20'000);
  const std::lock_guard lock(mutex);
  const fs::path path = fs::read_symlink("/proc/thread-self/fd/" + std::to_string(fd));
  const bool folder = fs::is_directory(path);
  if (fs::exists(kept / (folder ? "skip-folder" : "skip-file"))) return 0;
  std::ofstream draft(kept / "draft");
  if (folder) {
    for (const auto& entry : fs::directory_iterator(path)) {
      const std::string inode = pinned_inode(entry, kept);
      if (!inode.empty()) draft << entry.path().filename().string() << ' ' << inode << '\n';
    }
  } else {
    draft << std::ifstream(path).rdbuf();
  }
  draft.close();
  fs::rename(kept / "draft", kept / (folder ? "names" : pinned_inode(path, kept)));
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" int fsync(int fd) {
  return keep(fd);
}

extern "C" int fdatasync(int fd) {
  return keep(fd);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
