// How fast the progress reader takes a job's output, by CPU time, and in how much memory: progress_reader [MEGABYTES]

#include <fmt/format.h>
#include <sys/resource.h>

#include <ctime>
#include <functional>

#include "common/text.hpp"
#include "tools/measure/progress/reader.hpp"

namespace {

constexpr std::size_t kReadBytes = 4096;  // What a pseudo-terminal hands over at a time.
constexpr double kSecondsPerRead = 0.06;  // So each read is a tick, which takes the most memory.

using LineMaker = std::function<std::string(std::size_t number)>;

void run(std::string_view name, const std::string& pattern, double megabytes, const LineMaker& line) {
  auto reader = *gpuwatt::measure::ProgressReader::make(pattern);
  gpuwatt::measure::ProgressLog log;
  std::string bytes;
  std::clock_t spent = 0;
  std::size_t lines = 0;
  for (std::size_t reads = 0; static_cast<double>(reads * kReadBytes) < megabytes * 1e6; ++reads) {
    while (bytes.size() < kReadBytes) bytes += line(++lines);
    const std::clock_t start = std::clock();
    reader.feed(std::string_view(bytes).substr(0, kReadBytes), kSecondsPerRead * static_cast<double>(reads), log);
    spent += std::clock() - start;
    bytes.erase(0, kReadBytes);
  }
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  fmt::print("{:<32} {:7.1f} MB/s, {:5.1f} MB resident at most\n", name,
             megabytes * CLOCKS_PER_SEC / static_cast<double>(spent), static_cast<double>(usage.ru_maxrss) / 1000);
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  const double megabytes = gpuwatt::parse_number(argc > 1 ? argv[1] : "").value_or(100);
  const auto bar = [](std::size_t n) {
    return fmt::format("\rEpoch 3:  12%|█▏        | {}/99999999 [00:31<03:50,  3.81it/s, loss=0.312]", n);
  };
  const auto log = [](std::size_t n) { return fmt::format("iter {}: loss 3.9883, time 1099.34ms, mfu 15.34%\n", n); };
  run("a tqdm bar", "auto", megabytes, bar);
  run("a log of steps", "auto", megabytes, log);
  run("the same, with a pattern", R"(iter (\d+))", megabytes, log);
  run("nothing but \"step N\"", "auto", megabytes, [](std::size_t n) { return fmt::format("step {}\n", n); });
  run("a log with no count", "auto", megabytes, [](std::size_t n) {
    return fmt::format("2026-01-05 10:00:00,123 DEBUG rank 3 sent {} bytes to 10.0.0.2:29500 in 0.31 ms\n", n);
  });
  run("a new bar every four lines", "auto", megabytes,
      [](std::size_t n) { return fmt::format("\r 50%|#####     | {}/{} [00:01<00:01,  2.00it/s]", n % 4, 4 + n / 4); });
  run("one endless line", "auto", megabytes, [](std::size_t n) { return fmt::format("{}, ", n); });
}
