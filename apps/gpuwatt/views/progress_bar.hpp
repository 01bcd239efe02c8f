#pragma once

#include "tools/measure/benchmark.hpp"

namespace gpuwatt::cli {

/// Progress on standard error: a bar that is redrawn in a terminal, and otherwise a line for each stage.
class ProgressBar : public measure::ProgressDisplay {
 public:
  /// There is no bar if a job is writing to the terminal too.
  explicit ProgressBar(bool terminal_is_shared);

  void begin(const std::string& stage, double from, double to) override;
  void show(double share, std::string_view activity, const measure::PowerReading& reading) override;
  void erase();

 private:
  bool redraws_;
  std::string stage_;
  double from_ = 0;
  double to_ = 0;
  std::string shown_;
};

}  // namespace gpuwatt::cli
