#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "collectors/isolated/probe.hpp"
#include "common/files.hpp"

namespace gpuwatt::isolated {

class ChildProcess;
class SpinDetector;

struct Timeouts {
  Duration read = 5s;  ///< A read that takes longer is a hang.
  Duration first_restart_delay = 1s;
  Duration max_restart_delay = 5min;
  Duration min_rest = 2s;    ///< Between a child that was let go and the next.
  Duration recovery = 1min;  ///< A child that lasts this long resets the restart delay.
};

struct RuntimeState {
  bool settled = false;  ///< The first child has found GPUs or failed.
  bool loaded = false;   ///< A child has got as far as loading the library.
  bool up = false;
  bool resting = false;  ///< Up, but without a child: it is not needed, or it spins. Its samples soon become unknown.
  bool spins = false;    ///< From now on each child gives one report, and ends.
  LibraryReport report;  ///< The last that had GPUs. It is kept while the runtime is down, so that they keep their ids.
  std::string trouble;   ///< Why it is down.
  int failures = 0;
};

/// Keeps one runtime alive in a child process: kills it when it hangs, and starts it again after a delay that doubles
/// with each failure. A runtime that spins is polled by short-lived children instead. All methods may be called from
/// any thread.
class Supervisor {
 public:
  using Time = std::chrono::steady_clock::time_point;

  Supervisor(const Runtime& runtime, CollectorOptions options, Timeouts timeouts = {});
  ~Supervisor();

  const Runtime& runtime() const { return runtime_; }
  RuntimeState state() const;

  /// The state once it has settled, or at the deadline.
  RuntimeState await_settled(Time deadline) const;

  /// A runtime that is not needed is let go once it has listed its GPUs, and started again when it is.
  void set_needed(bool needed);

  /// Has the child read its GPUs, unless it has done so since `since` or is doing so now.
  void request_report(Time since);

  /// The state once it has a report newer than `since`. Gives up when the request in flight is `timeout` old, so a
  /// hang delays only the first reader.
  std::optional<RuntimeState> await_report(Time since, Duration timeout) const;

 private:
  void supervise();
  RuntimeState current_state() const;
  std::optional<std::string> run(ChildProcess& child);
  bool await_request(const ChildProcess& child, SpinDetector& detector);
  bool await_end(ChildProcess& child);
  bool rest();
  bool pause_for(Duration span);
  void publish_loaded();
  void publish(LibraryReport report);
  void publish_trouble(std::string trouble);

  const Runtime& runtime_;
  const CollectorOptions options_;
  const Timeouts timeouts_;
  const Descriptor stop_event_;

  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  RuntimeState state_;
  Time reported_;
  std::optional<Time> requested_;
  bool needed_ = true;
  bool stopping_ = false;
  std::chrono::nanoseconds start_cpu_time_{};  ///< The latest child's, up to its first report.
  std::thread thread_;
};

}  // namespace gpuwatt::isolated
