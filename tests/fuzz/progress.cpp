#include <cmath>

#include "common/text.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "tools/measure/progress/counter.hpp"
#include "tools/measure/progress/reader.hpp"

namespace {

using gpuwatt::require;
using gpuwatt::measure::ProgressLog;
using gpuwatt::measure::ProgressReader;

/// A form feed parts one write from the next, a second later.
void check(auto reader, std::string_view text) {
  ProgressLog log;
  double time = 0;
  for (const auto bytes : gpuwatt::split(text, '\f')) {
    reader.feed(bytes, ++time, log);
    static_cast<void>(log.steady_bar(2));
  }
  static_cast<void>(log.why_not_steady());
  log.close();
  const auto bar = log.main_bar();
  if (!bar) return;
  require(std::isfinite(log.reached(*bar).work) && log.reached(*bar).work >= 0,
          "the work is a number, and not negative");
  const std::string line = log.measured(bar)->line;
  require(gpuwatt::printable(line) == line, "the line is safe to show");
  double end = 0;
  for (const auto& interval : log.intervals(*bar, 0, time)) {
    require(interval.seconds() > 0 && interval.work >= 0, "an interval has a length, and undoes no work");
    require(std::exchange(end, interval.to) <= interval.to, "intervals are in order");
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const auto count = *ProgressReader::make(R"(([\d.]+)/\d+)");
  static const auto rate = *ProgressReader::for_rate(R"((\S+) tokens/s)");
  static const auto counter = *gpuwatt::measure::CounterReader::make("tokens_total");
  const auto text = gpuwatt::as_text(data, size);
  for (const auto& reader : {ProgressReader(), count, rate}) check(reader, text);
  check(counter, text);
  return 0;
}
