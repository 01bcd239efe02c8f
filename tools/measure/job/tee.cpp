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
#include <utility>

#include "tools/measure/descriptors.hpp"

namespace gpuwatt::measure {
namespace {

constexpr int kCopyPipeBytes = 1 << 20;
constexpr int kResizeEveryMilliseconds = 500;
constexpr int kSigpipeDelayMilliseconds = 200;

/// The copying process's side of a tee.
struct Route {
  Descriptor source;
  Descriptor copy;
  Descriptor errors;
  int destination = -1;
  bool is_terminal = false;
};

void copy_window_size(const Route& route) {
  winsize size{};
  if (ioctl(route.destination, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) size = {.ws_row = 24, .ws_col = 120};
  ioctl(route.source.get(), TIOCSWINSZ, &size);
}

Status open_pipe(Descriptor& reader, Descriptor& writer, int flags) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC | flags) != 0) return file_error("open", "a pipe");
  reader = Descriptor(ends[0]);
  writer = Descriptor(ends[1]);
  return {};
}

Status open_terminal(Route& route, Tee& tee) {
  route.source = Descriptor::open("/dev/ptmx", O_RDWR | O_NOCTTY);
  std::array<char, 64> name{};
  if (!route.source || unlockpt(route.source.get()) != 0 ||
      ptsname_r(route.source.get(), name.data(), name.size()) != 0) {
    return file_error("open", "a pseudo-terminal");
  }
  // It is not the job's controlling terminal, so Ctrl-C, Ctrl-Z and input reach the job as they always do.
  tee.input = Descriptor::open(name.data(), O_RDWR | O_NOCTTY);
  termios settings{};
  if (!tee.input || tcgetattr(tee.input.get(), &settings) != 0) return file_error("open", name.data());
  cfmakeraw(&settings);
  tcsetattr(tee.input.get(), TCSANOW, &settings);
  copy_window_size(route);
  return {};
}

Status open_tee(Route& route, Tee& tee) {
  auto status = tee.is_terminal ? open_terminal(route, tee) : open_pipe(route.source, tee.input, 0);
  if (status) status = open_pipe(tee.errors, route.errors, O_NONBLOCK);
  if (status) status = open_pipe(tee.copy, route.copy, O_NONBLOCK);
  if (status) fcntl(route.copy.get(), F_SETPIPE_SZ, kCopyPipeBytes);
  return status;
}

/// Writes everything, even if another program has made `fd` non-blocking. Returns 0 or an errno.
int write_blocking(int fd, const char* bytes, ssize_t size) {
  while (size > 0) {
    const ssize_t written = write(fd, bytes, size);
    if (written < 0 && errno != EAGAIN && errno != EINTR) return errno;
    if (pollfd writable{fd, POLLOUT, 0}; written < 0) poll(&writable, 1, -1);
    bytes += std::max<ssize_t>(written, 0);
    size -= std::max<ssize_t>(written, 0);
  }
  return 0;
}

/// Returns false at the stream's end, or once its reader has gone, which the job then learns from its next write.
bool copy_once(Route& route) {
  std::array<char, 65536> bytes;
  const ssize_t size = read(route.source.get(), bytes.data(), bytes.size());
  if (size <= 0) return size < 0 && errno == EINTR;
  [[maybe_unused]] const auto copied = write(route.copy.get(), bytes.data(), size);
  const auto error = static_cast<char>(write_blocking(route.destination, bytes.data(), size));
  if (error == 0) return true;
  // It is told once. After a full disk, later writes may succeed.
  [[maybe_unused]] const auto told = write(std::exchange(route.errors, {}).get(), &error, 1);
  // A closed terminal gives no SIGPIPE, so the one that is sent in its place must come first.
  if (error == EPIPE && route.is_terminal) poll(nullptr, 0, kSigpipeDelayMilliseconds);
  return error != EPIPE;
}

/// Runs after a fork of a process with threads, so it must not allocate.
[[noreturn]] void copy_until_closed(std::vector<Route>& routes) {
  prctl(PR_SET_NAME, "gpuwatt-relay");
  sigset_t signals{};
  sigfillset(&signals);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  close_all_but([&](int fd) {
    return std::ranges::any_of(routes, [fd](const Route& route) {
      return fd == route.source.get() || fd == route.copy.get() || fd == route.errors.get() || fd == route.destination;
    });
  });
  while (std::ranges::any_of(routes, [](const Route& route) { return route.source.get() >= 0; })) {
    std::array<pollfd, 2> ready{};
    for (std::size_t i = 0; i < routes.size(); ++i) ready.at(i) = {routes[i].source.get(), POLLIN, 0};
    poll(ready.data(), routes.size(), kResizeEveryMilliseconds);
    for (std::size_t i = 0; i < routes.size(); ++i) {
      if (routes[i].is_terminal) copy_window_size(routes[i]);
      if (ready.at(i).revents != 0 && !copy_once(routes[i])) close(std::exchange(routes[i], {}).destination);
    }
  }
  _exit(0);
}

}  // namespace

Status open_tees(std::vector<Tee>& tees) {
  if (tees.empty()) return {};
  std::vector<Route> routes;
  for (Tee& tee : tees) {
    routes.push_back({.destination = tee.destination, .is_terminal = tee.is_terminal});
    if (auto opened = open_tee(routes.back(), tee); !opened) return opened;
  }
  const pid_t pid = fork();
  if (pid < 0) return file_error("start", "the output relay");
  if (pid == 0) copy_until_closed(routes);
  return {};
}

}  // namespace gpuwatt::measure
