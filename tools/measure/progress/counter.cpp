#include "tools/measure/progress/counter.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/text.hpp"
#include "tools/measure/progress/regex.hpp"

namespace gpuwatt::measure {
namespace {

struct MetricLine {
  std::string_view name;
  std::vector<std::string> labels;
  std::string_view value;
};

/// name{key="value",...} 12.5, where the value may be missing.
std::optional<MetricLine> parse_metric_line(std::string_view line) {
  static const Regex whole = Regex::compile_built_in(
      R"(^\s*+([a-zA-Z_:][\w:]*+)\s*+(?:\{((?:\s*+\w++\s*+=\s*+"(?:[^"\\]++|\\.)*+"\s*+,?)*+)\s*+\})?\s*+([\w.+-]*+)[\s\d-]*+$)");
  static const Regex label = Regex::compile_built_in(R"((\w++)\s*+=\s*+("(?:[^"\\]++|\\.)*+"))");
  const auto groups = whole.search(line);
  if (groups.empty()) return std::nullopt;
  MetricLine parsed{.name = groups[1], .value = groups[3]};
  for (auto rest = groups[2];;) {
    const auto pair = label.search(rest);
    if (pair.empty()) return parsed;
    parsed.labels.push_back(fmt::format("{}={}", pair[1], pair[2]));
    rest = {pair[0].data() + pair[0].size(), rest.data() + rest.size()};
  }
}

}  // namespace

Result<CounterReader> CounterReader::make(const std::string& metric) {
  const auto parsed = parse_metric_line(metric);
  if (!parsed || !parsed->value.empty()) {
    return bad_input(fmt::format(
        R"(--metric takes a name, or one with labels as in 'tokens_total{{model="a"}}', not {})", quote(metric)));
  }
  CounterReader reader;
  reader.metric_ = metric;
  reader.name_ = parsed->name;
  reader.labels_ = parsed->labels;
  return reader;
}

void CounterReader::feed(std::string_view page, double time, ProgressLog& log) {
  std::map<std::string, double> values;
  std::string_view shown;
  for (const auto line : split(page, '\n')) {
    if (trim(line) == fmt::format("# TYPE {} gauge", name_)) {
      return log.warn("The --metric is a gauge. Only a counter, which never falls, can be counted.");
    }
    const auto parsed = line.starts_with(name_) ? parse_metric_line(line) : std::nullopt;
    const double value = parsed && parsed->name == name_ ? parse_number(parsed->value).value_or(-1) : -1;
    const auto has = [&](const std::string& label) { return std::ranges::count(parsed->labels, label) > 0; };
    if (value < 0 || !std::ranges::all_of(labels_, has)) continue;
    values[fmt::format("{}", fmt::join(parsed->labels, ","))] = value;
    shown = line;
  }
  log.warn(values.empty() ? "The page at --counter has no series that matches --metric." : "");
  // A page that lacks it for a moment must not make its next value look like new work.
  if (values.empty()) return interrupt();

  double work = 0;
  for (const auto& [series, value] : values) {
    const auto known = values_ ? values_->find(series) : values.find(series);
    const double before = values_ && known == values_->end() ? 0 : known->second;
    if (value < before) interrupt();  // The server has started again, from 0.
    work += value < before ? value : value - before;
  }
  values_ = std::move(values);
  log.add_interval({last_change_.value_or(time), time, work, true}, metric_, shown);
  if (work > 0) last_change_ = time;
}

}  // namespace gpuwatt::measure
