#include "tools/measure/job/tee.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>

namespace gpuwatt::measure {
namespace {

constexpr int kCopyPipeBytes = 1 << 20;
constexpr int kResizeEveryMilliseconds = 500;
constexpr int kMaxInheritedDescriptors = 1024;

/// The copying process's side of a tee.
struct Route {
  Descriptor source;
  Descriptor copy;
  int destination = -1;
};

void copy_window_size(const Route& route) {
  winsize size{};
  if (ioctl(route.destination, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) size = {.ws_row = 24, .ws_col = 120};
  ioctl(route.source.get(), TIOCSWINSZ, &size);
}

Status open_tee(Route& route, Tee& tee) {
  route.source = Descriptor::open("/dev/ptmx", O_RDWR | O_NOCTTY);
  std::array<char, 64> name{};
  if (!route.source || unlockpt(route.source.get()) != 0 ||
      ptsname_r(route.source.get(), name.data(), name.size()) != 0) {
    return file_error("open", "a pseudo-terminal");
  }
  // It is not the job's controlling terminal, so Ctrl-C, Ctrl-Z and input reach the job as they always do.
  tee.terminal = Descriptor::open(name.data(), O_RDWR | O_NOCTTY);
  termios settings{};
  if (!tee.terminal || tcgetattr(tee.terminal.get(), &settings) != 0) return file_error("open", name.data());
  cfmakeraw(&settings);
  tcsetattr(tee.terminal.get(), TCSANOW, &settings);
  copy_window_size(route);

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) return file_error("open", "a pipe");
  tee.copy = Descriptor(ends[0]);
  route.copy = Descriptor(ends[1]);
  fcntl(ends[1], F_SETPIPE_SZ, kCopyPipeBytes);
  return {};
}

/// Writes everything, even if another program has made `fd` non-blocking. Returns false if its reader has gone.
bool write_blocking(int fd, const char* bytes, ssize_t size) {
  while (size > 0) {
    const ssize_t written = write(fd, bytes, size);
    if (written < 0 && errno != EAGAIN && errno != EINTR) return errno != EPIPE;
    if (pollfd writable{fd, POLLOUT, 0}; written < 0) poll(&writable, 1, -1);
    bytes += std::max<ssize_t>(written, 0);
    size -= std::max<ssize_t>(written, 0);
  }
  return true;
}

/// Returns false at the stream's end, or once its reader has gone, which the job then learns from its next write.
bool copy_once(const Route& route) {
  std::array<char, 65536> bytes;
  const ssize_t size = read(route.source.get(), bytes.data(), bytes.size());
  if (size <= 0) return size < 0 && errno == EINTR;
  [[maybe_unused]] const auto copied = write(route.copy.get(), bytes.data(), size);
  return write_blocking(route.destination, bytes.data(), size);
}

/// Runs after a fork of a process with threads, so it must not allocate.
[[noreturn]] void copy_until_closed(std::vector<Route>& routes) {
  prctl(PR_SET_NAME, "gpuwatt-relay");
  sigset_t signals{};
  sigfillset(&signals);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  for (int fd = 0; fd < kMaxInheritedDescriptors; ++fd) {
    const auto uses = [fd](const Route& r) {
      return fd == r.source.get() || fd == r.copy.get() || fd == r.destination;
    };
    if (std::ranges::none_of(routes, uses)) close(fd);
  }
  while (std::ranges::any_of(routes, [](const Route& route) { return route.source.get() >= 0; })) {
    std::array<pollfd, 2> ready{};
    for (std::size_t i = 0; i < routes.size(); ++i) ready.at(i) = {routes[i].source.get(), POLLIN, 0};
    poll(ready.data(), routes.size(), kResizeEveryMilliseconds);
    for (std::size_t i = 0; i < routes.size(); ++i) {
      if (routes[i].source) copy_window_size(routes[i]);
      if (ready.at(i).revents != 0 && !copy_once(routes[i])) routes[i] = {};
    }
  }
  _exit(0);
}

}  // namespace

Result<std::vector<Tee>> open_tees(const std::vector<int>& destinations) {
  std::vector<Route> routes;
  std::vector<Tee> tees;
  for (const int destination : destinations) {
    routes.push_back({.destination = destination});
    if (auto opened = open_tee(routes.back(), tees.emplace_back()); !opened) return opened.error();
  }
  const pid_t pid = fork();
  if (pid < 0) return file_error("start", "the output relay");
  if (pid == 0) copy_until_closed(routes);
  return tees;
}

}  // namespace gpuwatt::measure
