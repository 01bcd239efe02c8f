// Preloaded into the daemon, this moves its wall clock and no one else's. $CLOCK_SHIM_FILE holds the offset in seconds
// as a 64-bit integer, which a test may change at any time.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <ctime>

namespace {

const volatile std::int64_t* offset_seconds = nullptr;

[[gnu::constructor]] void map_offset() {
  const char* path = std::getenv("CLOCK_SHIM_FILE");
  if (path == nullptr) return;
  const int file = ::open(path, O_RDONLY | O_CLOEXEC);
  void* page = ::mmap(nullptr, sizeof *offset_seconds, PROT_READ, MAP_SHARED, file, 0);
  if (page == MAP_FAILED) std::abort();
  ::close(file);
  offset_seconds = static_cast<const std::int64_t*>(page);
}

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  const auto result = static_cast<int>(::syscall(SYS_clock_gettime, clock, time));
  if (result == 0 && clock == CLOCK_REALTIME && offset_seconds != nullptr) time->tv_sec += *offset_seconds;
  return result;
}
