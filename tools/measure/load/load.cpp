#include "tools/measure/load/load.hpp"

#include <fmt/format.h>

#include "client/gpus.hpp"

namespace gpuwatt::measure {
namespace {

constexpr double kLoadTimeoutSeconds = 600;
constexpr std::size_t kMinLoadTicks = 2;

Result<Measurement> measure_load(Benchmark& benchmark) {
  const auto bar = benchmark.await_start();
  if (!bar) return bar.error();
  const auto measured = benchmark.measure(*bar);
  if (!measured) return measured.error();
  if (!*measured) return Error{Fault::system, "the generator's rate changed abruptly"};
  return **measured;
}

void add_score(LoadReport& report, const Measurement& measured, const PowerLog& power) {
  const auto mean = [&](Quantity quantity) { return power.mean(quantity, measured.from, measured.to); };
  report.seconds = measured.seconds;
  report.throughput = measured.throughput;
  report.spread = measured.spread;
  report.power_watts = measured.power_watts;
  report.throughput_per_watt = measured.throughput_per_watt();
  report.temperature_celsius = mean(&PowerReading::celsius);
  report.core_clock_mhz = mean(&PowerReading::core_clock_mhz);
  for (const auto& reading : power.between(measured.from, measured.to)) {
    report.peak_watts = std::max(report.peak_watts, reading.watts);
    report.cap_watts = std::max(report.cap_watts, reading.cap_watts);
  }
  if (mean(&PowerReading::busy_percent).value_or(100) < kMinBusyPercent) {
    report.notes.emplace_back("The card whose watts were read looked idle: is the daemon on another machine?");
  }
  if (const double paused = measured.to - measured.from - measured.seconds; paused > 1) {
    report.notes.push_back(fmt::format("A pause of {:.0f} s was left out.", paused));
  }
}

}  // namespace

Result<LoadReport> run_load(Context& context, const GpuStatus& gpu, const LoadOptions& options,
                            ProgressDisplay& display) {
  const auto started = start_generator(options.generator, gpu, *context.meter);
  if (!started) return started.error();
  const Workload& workload = **started;
  const Timing timing{options.warmup_seconds, options.warmup_seconds, options.measure_seconds, kMinLoadTicks,
                      kLoadTimeoutSeconds};
  Benchmark benchmark(context, JobKind::load, gpu, workload, timing, display);
  display.begin(fmt::format("{} on {}", workload.name, gpu_label(gpu)), 0, 1);
  const auto measured = measure_load(benchmark);

  LoadReport report{.workload = workload.name, .time = Instant::now().wall};
  report.notes = context.notes;
  benchmark.describe(report);
  if (gpu.integrated) report.notes.emplace_back("An integrated GPU's watts include the CPU's.");
  if (measured) {
    add_score(report, *measured, benchmark.power());
    validate_load(report, options.expectations);
  } else {
    report.failures.push_back(measured.error().message());
  }
  report.passed = report.failures.empty();
  auto figures = benchmark.recorder().figures(workload.progress(), steady_seconds(),
                                              measured ? std::optional(*measured) : std::nullopt);
  figures.exit_status = report.passed ? EXIT_SUCCESS : EXIT_FAILURE;
  benchmark.recorder().finish_with_report(report.passed, figures, report);
  return report;
}

}  // namespace gpuwatt::measure
