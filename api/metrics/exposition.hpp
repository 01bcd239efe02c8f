#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/clock.hpp"

namespace prometheus {
struct MetricFamily;
}

namespace gpuwatt {

inline std::optional<double> unix_seconds_of(std::optional<WallTime> time) {
  return time ? std::optional(to_unix_seconds(*time)) : std::nullopt;
}

/// Writes Prometheus text. From one sample to the next the series stay the same and only their values move, so
/// prometheus-cpp lays the text out when the series change, and otherwise new values are put into that layout.
class Exposition {
 public:
  using Labels = std::initializer_list<std::pair<std::string_view, std::string_view>>;

  /// `describe` calls family() and add(). It is called a second time if the series have changed.
  std::string render(const std::function<void()>& describe);

  /// The name gets the prefix gpuwatt_. One that ends in _total is a counter.
  void family(std::string_view name, const char* help);
  /// An unknown value is left out, and so is a family without values.
  void add(std::optional<double> value, Labels labels);

 private:
  void lay_out(const std::function<void()>& describe);

  std::string series_;  ///< Every name and label that was described.
  std::vector<double> values_;
  std::string laid_out_series_;
  std::string layout_;                                         ///< The text without its values.
  std::vector<std::size_t> openings_;                          ///< Where in `layout_` each value goes.
  std::vector<prometheus::MetricFamily>* families_ = nullptr;  ///< Set while laying out.
};

}  // namespace gpuwatt
