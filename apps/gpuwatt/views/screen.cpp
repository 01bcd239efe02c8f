#include "apps/gpuwatt/views/screen.hpp"

#include <poll.h>
#include <termios.h>

#include <algorithm>
#include <array>

#include "common/format.hpp"

namespace gpuwatt::cli {
namespace {

// The alternate screen, with no cursor and no wrapping of long lines.
constexpr std::string_view kTakeScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr std::string_view kGiveScreenBack = "\x1b[0m\x1b[?7h\x1b[?25h\x1b[?1049l";
constexpr std::array kSentSignals{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGALRM, SIGUSR1, SIGUSR2, SIGPIPE};
constexpr std::array kCrashSignals{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};

/// All that a signal's handler needs.
struct TakenTerminal {
  volatile std::sig_atomic_t fd = -1;
  bool has_keys = false;
  termios modes{};
};
TakenTerminal taken_terminal;

void give_terminal_back() {
  const int fd = taken_terminal.fd;
  if (fd < 0) return;
  taken_terminal.fd = -1;
  [[maybe_unused]] const auto written = write(fd, kGiveScreenBack.data(), kGiveScreenBack.size());
  if (taken_terminal.has_keys) tcsetattr(STDIN_FILENO, TCSANOW, &taken_terminal.modes);
}

/// The handler removes itself, so that the signal then does what it would have done.
void give_terminal_back_on(int signal) {
  struct sigaction action {};
  if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler == SIG_IGN) return;
  action.sa_flags = SA_RESETHAND | SA_NODEFER;
  action.sa_handler = [](int received) {
    give_terminal_back();
    static_cast<void>(raise(received));
  };
  sigaction(signal, &action, nullptr);
}

void take_terminal(int fd) {
  std::ranges::for_each(kSentSignals, give_terminal_back_on);
  std::ranges::for_each(kCrashSignals, give_terminal_back_on);
  taken_terminal.has_keys = tcgetattr(STDIN_FILENO, &taken_terminal.modes) == 0;
  taken_terminal.fd = fd;
  termios modes = taken_terminal.modes;
  modes.c_lflag &= ~tcflag_t{ICANON | ECHO};
  modes.c_cc[VMIN] = 1;
  modes.c_cc[VTIME] = 0;
  if (taken_terminal.has_keys) tcsetattr(STDIN_FILENO, TCSANOW, &modes);
}

}  // namespace

Screen::Screen(Output& output) : output_(output) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : kSentSignals) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, &mask_);
}

Screen::~Screen() {
  give_terminal_back();
  pthread_sigmask(SIG_SETMASK, &mask_, nullptr);
}

bool Screen::stale() const {
  return taken_terminal.fd < 0 || drawn_size_ != std::pair(columns(), rows());
}

Status Screen::draw(const std::vector<std::string>& lines) {
  std::string text;
  if (taken_terminal.fd < 0) {
    if (const pid_t owner = tcgetpgrp(output_.fd()); owner > 0 && owner != getpgrp()) return {};
    take_terminal(output_.fd());
    text = kTakeScreen;
  }
  drawn_size_ = {columns(), rows()};
  for (std::size_t row = 0; row < drawn_size_.second; ++row) {
    text += row == 0 ? "\x1b[H\x1b[2K" : "\r\n\x1b[2K";
    if (row < lines.size()) text += clip(lines[row], drawn_size_.first);
  }
  return output_.write(text);
}

std::optional<std::string> Screen::read_keys(Duration patience) {
  pollfd keyboard{taken_terminal.fd >= 0 && taken_terminal.has_keys ? STDIN_FILENO : -1, POLLIN, 0};
  const timespec timeout{patience / 1s, std::chrono::nanoseconds(patience % 1s).count()};
  if (ppoll(&keyboard, 1, &timeout, &mask_) <= 0) return "";
  std::array<char, 64> keys{};
  const auto count = read(STDIN_FILENO, keys.data(), keys.size());
  if (count <= 0) return std::nullopt;
  return std::string(keys.data(), count);
}

}  // namespace gpuwatt::cli
