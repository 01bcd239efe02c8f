#include "tools/measure/signals.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <utility>

namespace gpuwatt::measure {
namespace {

sigset_t set_of(int signal) {
  sigset_t set{};
  sigemptyset(&set);
  sigaddset(&set, signal);
  return set;
}

}  // namespace

Signals::Signals() {
  sigset_t caught = set_of(SIGPIPE);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2}) {
    // What nohup has set to be ignored stays ignored.
    struct sigaction action {};
    if (sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) sigaddset(&caught, signal);
  }
  pthread_sigmask(SIG_BLOCK, &caught, &original_mask_);
  thread_ = std::jthread([this, caught](const std::stop_token& stop) {
    const std::stop_callback wake(stop, [thread = pthread_self()] { pthread_kill(thread, SIGPIPE); });
    while (!stop.stop_requested()) catch_one(caught);
  });
}

void Signals::catch_one(const sigset_t& caught) {
  siginfo_t info{};
  const int signal = sigwaitinfo(&caught, &info);
  if (signal < 0 || signal == SIGPIPE) return;
  if (received_ == 0 && signal != SIGUSR1 && signal != SIGUSR2) received_ = signal;
  const std::lock_guard lock(mutex_);
  const bool to_group = witness_ && witness_->also_got(signal);
  if (to_group) {
    // timeout(1) signals its child, and then the group.
    const sigset_t same = set_of(signal);
    const timespec no_wait{};
    sigtimedwait(&same, nullptr, &no_wait);
  }
  if (child_ == 0) pending_.insert(signal);
  const bool arrived = to_group && getpgid(child_) == getpgrp();
  if (child_ != 0 && !arrived && info.si_pid != child_) kill(child_, signal);
}

void Signals::forward_to(pid_t child) {
  const std::lock_guard lock(mutex_);
  child_ = child;
  if (child == 0) return;
  if (!witness_) witness_.emplace();
  for (const int signal : std::exchange(pending_, {})) kill(child, signal);
}

Result<int> reraise_signal(Result<int> status) {
  if (!status || *status >= 0) return status;
  const int signal = -*status;
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  std::signal(signal, SIG_DFL);
  const sigset_t only = set_of(signal);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  raise(signal);
  return shell_status(*status);
}

}  // namespace gpuwatt::measure
