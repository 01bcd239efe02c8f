#include "tools/measure/signal_witness.hpp"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "tools/measure/descriptors.hpp"

namespace gpuwatt::measure {
namespace {

/// Without "gpuwatt" in it, or `pkill gpuwatt` would look like a signal to the whole group.
constexpr std::string_view kWitnessName = "signal-witness";
constexpr timespec kWitnessWait{.tv_nsec = 100'000'000};  // systemd and Slurm signal one process after another.

/// Runs after a fork of a process with threads, so it must not allocate.
[[noreturn]] void answer_until_closed(int socket, std::size_t command_line_bytes) {
  sigset_t signals{};
  sigfillset(&signals);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  prctl(PR_SET_NAME, kWitnessName.data());
  std::memset(program_invocation_name, 0, command_line_bytes);
  if (command_line_bytes > kWitnessName.size()) std::ranges::copy(kWitnessName, program_invocation_name);
  close_all_but([socket](int fd) { return fd == socket; });
  for (char signal = 0; read(socket, &signal, 1) == 1;) {
    sigemptyset(&signals);
    sigaddset(&signals, signal);
    const bool got = sigtimedwait(&signals, nullptr, &kWitnessWait) == signal;
    send(socket, &got, sizeof got, MSG_NOSIGNAL);
  }
  _exit(0);
}

}  // namespace

SignalWitness::SignalWitness() {
  const auto command_line = read_file("/proc/self/cmdline");
  std::array<int, 2> ends{};
  if (!command_line || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  socket_ = Descriptor(ends[0]);
  const Descriptor far_end(ends[1]);
  pid_ = fork();
  if (pid_ == 0) answer_until_closed(far_end.get(), command_line->size());
}

SignalWitness::~SignalWitness() {
  if (pid_ > 0 && kill(pid_, SIGKILL) == 0) waitpid(pid_, nullptr, 0);
}

bool SignalWitness::also_got(int signal) const {
  const auto question = static_cast<char>(signal);
  bool got = false;
  return send(socket_.get(), &question, 1, MSG_NOSIGNAL) == 1 && read(socket_.get(), &got, sizeof got) > 0 && got;
}

}  // namespace gpuwatt::measure
