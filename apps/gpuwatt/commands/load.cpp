#include <algorithm>

#include "apps/gpuwatt/command_line/measuring.hpp"
#include "apps/gpuwatt/command_line/options.hpp"
#include "apps/gpuwatt/views/progress_bar.hpp"
#include "apps/gpuwatt/views/reports.hpp"
#include "client/gpus.hpp"

namespace gpuwatt::cli {
namespace {

Result<measure::LoadOptions> read_load_options(const Arguments& arguments) {
  OptionReader read(arguments);
  measure::LoadOptions options{.generator = read.generator(),
                               .warmup_seconds = read.seconds("--warmup", true),
                               .measure_seconds = read.seconds("--duration"),
                               .expectations = {.tolerance = read.percent("--tolerance")}};
  if (arguments.has("--min-per-watt")) {
    options.expectations.min_per_watt = read.accept(arguments.number("--min-per-watt"));
    read.fail_if(options.expectations.min_per_watt <= 0, "--min-per-watt must be more than 0");
  }
  if (const auto path = arguments.value("--baseline")) {
    options.expectations.baseline = read.accept(measure::read_baseline(*path, options.generator.workload));
  }
  if (const auto& baseline = options.expectations.baseline) {
    if (auto usable = measure::use_kernels_of(*baseline, options.generator); !usable) return usable.error();
  }
  return read.result(options);
}

Result<int> load_command(const Arguments& arguments) {
  const auto options = read_load_options(arguments);
  if (!options) return options.error();
  auto output = Output::open(arguments);
  if (!output) return output.error();
  const auto opened = open_context(arguments);
  if (!opened) return opened.error();
  measure::Context& context = **opened;

  Result<std::vector<GpuStatus>> gpus = context.meter->gpus();
  if (gpus->empty()) gpus = measure::runtime_gpus(options->generator);
  if (!gpus) return gpus.error();
  const auto named = arguments.list("--gpu");
  if (!named.empty()) gpus = select_gpus(*gpus, named);
  if (!gpus) return gpus.error();
  if (!named.empty() && gpus->size() > 1) return bad_input("the generator loads one card: give --gpu only one");
  const auto gpu = named.empty() ? select_gpu(*gpus, std::nullopt) : gpus->front();
  if (!gpu) return gpu.error();
  if (auto held = hold_cap(arguments, context, *gpu, "gpuwatt load"); !held) return held.error();

  ProgressBar bar(false);
  const auto report = measure::run_load(context, *gpu, *options, bar);
  bar.erase();
  if (!report) return report.error();
  if (const int signal = context.signals.received()) return measure::ended_by(signal);
  // A script that keeps only the report's file still learns why it failed.
  if (output->json() || arguments.has("--output")) std::ranges::for_each(report->failures, tell);
  return finish(output->report(encode(*report), load_text(*report, *output)), report->passed ? kExitOk : kExitFailed);
}

const Registration load_registration({
    .name = "load",
    .summary = "Load a card with checked work, and report throughput per watt",
    .description =
        "Runs the vendor's BLAS and kernels of its own on the card, and checks their results against the CPU. The "
        "workload train is a proxy for a step of a 100M-parameter transformer, matrix is a 16-bit matrix product, and "
        "memory is a copy far larger than the caches.\n\nThe exit status is 1 on a wrong result, on power held over "
        "the cap, and on a score under --min-per-watt or clearly under the baseline's.",
    .options = with_generator_options(
        {gpus_option("load takes one"), value_option("--duration", "DURATION", "How long to measure").or_default("30s"),
         value_option("--warmup", "DURATION", "How long to run before that").or_default("5s"),
         value_option("--cap", "WATTS", "Hold the card at this cap meanwhile"),
         value_option("--min-per-watt", "N", "Fail if throughput per watt is under this"),
         value_option("--baseline", "FILE",
                      "Run the kernels of this earlier --json report, and fail if clearly under its score"),
         value_option("--tolerance", "PERCENT", "How far under the baseline is no fault").or_default("5%"),
         sysfs_root_option()}),
    .examples = {{"gpuwatt load", "Score the card on the training proxy"},
                 {"gpuwatt load --workload matrix --json --output good.json", "Keep a baseline"},
                 {"gpuwatt load --workload matrix --baseline good.json", "Check the card after a driver update"}},
    .run = [](const Arguments& arguments) { return measure::reraise_signal(load_command(arguments)); },
});

}  // namespace
}  // namespace gpuwatt::cli
