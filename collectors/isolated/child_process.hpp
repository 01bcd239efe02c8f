#pragma once

#include <sys/types.h>

#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "common/clock.hpp"
#include "common/files.hpp"
#include "common/json_fields.hpp"

namespace gpuwatt::isolated {

/// The parent's handle on one child. The kernel kills the child when the thread that started it ends.
class ChildProcess {
 public:
  /// Starts this same program again. The child gets none of the parent's descriptors or blocked signals. It gets the
  /// environment with `changes`: "NAME=value" sets a variable, and "NAME" removes it.
  static Result<std::unique_ptr<ChildProcess>> start(std::vector<std::string> arguments,
                                                     const std::vector<std::string>& changes);

  ChildProcess(pid_t pid, Descriptor channel, Descriptor output);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  void request_report();

  /// The child's next message, or nothing after `limit`. Fails if the child ends or `interrupt` becomes readable.
  Result<std::optional<Json>> receive(Duration limit, int interrupt = -1);

  /// What all its threads have used so far.
  std::chrono::nanoseconds cpu_time() const;

  /// Kills the child. Returns false if it is still there after `timeout`, being stuck in the kernel.
  bool stop(Duration timeout);

  /// The last lines that the runtime printed, as one line.
  std::string printed_output();

 private:
  void drain_output();
  std::string exit_reason();

  pid_t pid_;
  std::optional<int> wait_status_;
  Descriptor channel_;
  Descriptor output_;
  std::string output_tail_;
};

}  // namespace gpuwatt::isolated
