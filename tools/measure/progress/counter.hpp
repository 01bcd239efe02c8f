#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/result.hpp"
#include "tools/measure/progress/log.hpp"

namespace gpuwatt::measure {

/// Finds progress in successive scrapes of a Prometheus page. Like ProgressReader, it reads no clock.
class CounterReader {
 public:
  /// `metric` is a name, or a name with labels to match: tokens_total{model="a"}. All that match are added up.
  static Result<CounterReader> make(const std::string& metric);

  void feed(std::string_view page, double time, ProgressLog& log);

  /// A scrape has failed, so the time up to the next change is not known to be the counter's.
  void interrupt() { last_change_.reset(); }

 private:
  std::string metric_;
  std::string name_;
  std::vector<std::string> labels_;                      ///< Each as model="a".
  std::optional<std::map<std::string, double>> values_;  ///< By series; empty before the first scrape.
  std::optional<double> last_change_;
};

}  // namespace gpuwatt::measure
