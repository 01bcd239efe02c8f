#pragma once

#include <optional>
#include <string>

namespace gpuwatt::measure {

/// Finds out when a job that is known only by its log has ended: no process has the log open for writing any more.
class LogWriter {
 public:
  explicit LogWriter(std::string path) : path_(std::move(path)), descriptor_(find()), found_(!descriptor_.empty()) {}

  std::optional<int> pid() const;

  /// Never true if no writer was found at the start: it may be another user's, or on another machine.
  bool has_gone();

 private:
  std::string find() const;

  std::string path_;
  std::string descriptor_;  ///< Such as /proc/12/fd/1.
  bool found_;
};

}  // namespace gpuwatt::measure
