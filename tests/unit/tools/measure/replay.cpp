// Gives recorded output to the progress reader, and prints what it found: replay_progress [PATTERN] <RECORDING
//
// A recording is a series of writes, each "SECONDS SIZE\n" and then that many bytes.

#include <iostream>

#include "protocol/codec.hpp"
#include "tools/measure/measurement.hpp"
#include "tools/measure/progress/reader.hpp"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  namespace measure = gpuwatt::measure;
  constexpr double kSteadySeconds = 6;
  auto reader = *measure::ProgressReader::make(argc > 1 ? argv[1] : "auto");
  measure::ProgressLog log;
  std::map<measure::BarId, std::string> steady;  // The bars that a sweep would have begun to measure.
  double time = 0;
  for (std::size_t size = 0; std::cin >> time >> size;) {
    std::string bytes(size, '\0');
    std::cin.ignore().read(bytes.data(), std::ssize(bytes));
    reader.feed(bytes, time, log);
    const auto bar = log.steady_bar(kSteadySeconds);
    if (bar && !steady.contains(*bar)) steady[*bar] = log.measured(bar)->line;
  }
  reader.feed("\n", time, log);
  log.close();

  const auto bar = log.main_bar();
  gpuwatt::Json found{
      {"measured", gpuwatt::encode(log.measured(bar))}, {"notes", log.notes(bar)}, {"steady", gpuwatt::Json::array()}};
  for (const auto& [id, line] : steady) found["steady"].push_back(line);
  if (bar) {
    auto intervals = log.intervals(*bar, 0, time);
    measure::remove_pauses(intervals);
    found["work"] = log.reached(*bar).work;
    found["throughput"] = measure::measure_intervals(intervals, {}).throughput;
  }
  std::cout << gpuwatt::dump_json(found, 1) << "\n";
}
