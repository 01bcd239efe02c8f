#include "apps/gpuwattd/state_lock.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <filesystem>
#include <thread>

#include "common/text.hpp"
#include "protocol/wording/service.hpp"

namespace gpuwatt {
namespace {

constexpr Duration kLockTimeout = 1s;
// A daemon that crashes at each start is restarted every few seconds, and must not send a message each time.
constexpr Duration kCrashLoopSpan = 10min;
constexpr int kCrashesToTell = 2;

}  // namespace

Status StateLock::take(const std::string& state_dir) {
  std::error_code failure;
  std::filesystem::create_directories(state_dir, failure);
  const std::string path = state_dir + "/lock";
  if (!failure) file_ = Descriptor::open(path, O_RDWR | O_CREAT | O_NOFOLLOW, 0600);
  if (failure || (!file_ && errno == EACCES && path_exists(path))) {
    return Error{Fault::system, fmt::format("cannot use {}: {}. Run as root, or choose another --state-dir", state_dir,
                                            errno_text(failure ? failure.value() : EACCES))};
  }
  if (!file_) file_ = Descriptor::open(path, O_RDONLY | O_NOFOLLOW);
  if (!file_) {
    spdlog::warn("{} cannot be made, so nothing keeps a second gpuwattd out", path);
    return {};
  }
  // A daemon that was killed a moment ago may not have let go yet.
  for (const auto limit = Instant::now().uptime + kLockTimeout; ::flock(file_.get(), LOCK_EX | LOCK_NB) != 0;) {
    if (errno != EWOULDBLOCK) return file_error("lock", path);
    if (Instant::now().uptime > limit) return Error{Fault::conflict, "another gpuwattd is already using " + state_dir};
    std::this_thread::sleep_for(20ms);
  }
  return {};
}

// The mark is "BOOT_ID CRASHES_IN_A_ROW". Its length alone says that a run began, which needs no room on the disk.
std::optional<Event> StateLock::begin_run(const std::string& boot_id) {
  std::array<char, 128> bytes{};
  struct stat last_run {};
  if (::fstat(file_.get(), &last_run) != 0 || ::pread(file_.get(), bytes.data(), bytes.size() - 1, 0) < 0) return {};
  const auto words = split(trim(bytes.data()), ' ');
  const bool crashed = last_run.st_size > 0;
  const bool short_lived = std::chrono::seconds(std::time(nullptr) - last_run.st_mtime) < kCrashLoopSpan;
  const std::int64_t earlier =
      short_lived ? std::clamp<std::int64_t>(parse_integer(words.back()).value_or(0), 0, kCrashesToTell) : 0;
  const std::int64_t in_a_row = crashed ? earlier + 1 : 0;

  const std::string mark = fmt::format("{} {}\n", boot_id, in_a_row);
  // A mark that cannot be changed would tell of the same crash at every start.
  if (::ftruncate(file_.get(), static_cast<off_t>(mark.size())) != 0) return {};
  write_all(file_.get(), mark);
  if (!crashed) return {};
  const bool rebooted = words.size() == 2 && words.front() != boot_id;
  return Event{.type = EventType::daemon_crashed,
               .reason = rebooted ? why::machine_went_down() : why::daemon_killed(),
               .quiet = !rebooted && in_a_row > kCrashesToTell};
}

void StateLock::end_run() {
  if (file_ && ::ftruncate(file_.get(), 0) != 0)
    spdlog::debug("the clean stop is not on record: {}", errno_text(errno));
}

}  // namespace gpuwatt
