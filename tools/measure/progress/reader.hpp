#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tools/measure/progress/log.hpp"
#include "tools/measure/progress/regex.hpp"

namespace gpuwatt::measure {

/// Finds progress in one stream of a job's output. Copy it for another stream. It reads no clock: the same timed bytes
/// always give the same log.
class ProgressReader {
 public:
  /// `pattern` is "auto", or a regular expression with one capture group around a count.
  static Result<ProgressReader> make(const std::string& pattern);

  /// `pattern` captures a rate per second, which is taken to hold since the line before that had one.
  static Result<ProgressReader> for_rate(const std::string& pattern);

  bool has_pattern() const { return regex_.has_value(); }

  /// Takes the next bytes, cut anywhere. Lines end in a newline or a carriage return, and colours are ignored. A line
  /// that has not ended counts as soon as its number has.
  void feed(std::string_view bytes, double time, ProgressLog& log);

 private:
  static Result<ProgressReader> compile(std::string_view option, const std::string& pattern, std::string_view example);
  void read_line(bool ended, ProgressLog& log);
  bool place_bar(Count& count, bool ended);
  void read_rate(std::string_view line, ProgressLog& log);
  std::vector<Count> matching_counts(const Regex& regex, std::string_view line) const;

  std::string pattern_;
  std::optional<Regex> regex_;  ///< Empty for "auto".
  bool reads_rate_ = false;

  std::string line_;
  double line_time_ = 0;  ///< When its last byte came.
  bool after_carriage_return_ = false;
  bool on_new_row_ = false;  ///< The last text before it ended in a newline.
  double outer_total_ = 0;   ///< Of the latest unfinished bar without a label on the cursor's own row.
  bool under_auxiliary_heading_ = false;
  bool rates_compete_ = false;
  std::optional<double> last_rate_time_;
  double last_rate_gap_seconds_ = 0;
};

}  // namespace gpuwatt::measure
