#pragma once

#include <atomic>
#include <csignal>
#include <mutex>
#include <optional>
#include <set>
#include <thread>

#include "common/result.hpp"
#include "tools/measure/signal_witness.hpp"

namespace gpuwatt::measure {

/// Catches the signals that would end this process, so that it can restore the cap and report first. Make it before any
/// other thread.
class Signals {
 public:
  Signals();

  /// The first of SIGINT, SIGTERM, SIGHUP and SIGQUIT to have come, or 0.
  int received() const { return received_; }

  /// Passes signals on to a child; 0 for none. Those that went to the whole process group, as Ctrl-C does,
  /// are left out, since the child got them too.
  void forward_to(pid_t child);

  /// What was blocked before, for a child to start with.
  const sigset_t& original_mask() const { return original_mask_; }

 private:
  void catch_one(const sigset_t& caught);

  sigset_t original_mask_{};
  std::atomic<int> received_ = 0;
  std::mutex mutex_;
  pid_t child_ = 0;
  std::set<int> pending_;  ///< Caught before there was a child to pass them to.
  std::optional<SignalWitness> witness_;
  std::jthread thread_;
};

/// Stands for an end by that signal where an exit status is expected.
inline int ended_by(int signal) {
  return -signal;
}

/// As a shell shows it: 128 plus the number for a signal.
inline int shell_status(int status) {
  return status < 0 ? 128 - status : status;
}

/// The last step of a command. Given ended_by(signal), it dies of that signal, so that a shell's loop stops too.
Result<int> reraise_signal(Result<int> status);

}  // namespace gpuwatt::measure
