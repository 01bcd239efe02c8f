#include "apps/gpuwatt/command_line/job_options.hpp"
#include "apps/gpuwatt/command_line/measuring.hpp"
#include "apps/gpuwatt/command_line/progress_options.hpp"
#include "apps/gpuwatt/views/reports.hpp"

namespace gpuwatt::cli {
namespace {

constexpr int kExitCannotRun = 126;
constexpr int kExitNoSuchCommand = 127;

Result<measure::RunOptions> read_run_options(const Arguments& arguments) {
  OptionReader read(arguments);
  const bool follows = arguments.has("--follow");
  const bool tunes = arguments.has("--tune");
  read.fail_if(arguments.trailing().empty() && !follows && !arguments.has("--counter"),
               "name a command after --, as in: gpuwatt run -- python train.py");
  read.fail_if(!arguments.trailing().empty() && follows, "give --follow or a command, not both");
  read.fail_if(tunes && arguments.has("--cap"), "give --tune or --cap, not both");
  read.fail_if(!tunes && (arguments.has("--settle") || arguments.has("--measure")),
               "--settle and --measure need --tune");
  measure::RunOptions options{read_job(arguments, read, tunes || follows),
                              read.accept(read_job_name(arguments)).value_or(""), arguments.value("--follow")};
  measure::JobOptions& job = options.job;
  read.fail_if(!job.counts() && arguments.has("--unit"), "--unit needs --progress, --rate or --counter");
  options.stall_seconds = read.seconds("--stall-after");
  if (!job.counts()) {
    job.steps = measure::StepCounting::if_any;
    job.unit = "steps";
    options.stalls_only_in_training = !arguments.has("--stall-after");
  }
  job.timed = tunes;
  if (tunes) options.tune = {read.percent("--tune"), read.seconds("--settle", true), read.seconds("--measure")};
  return read.result(options);
}

Result<int> run_command(const Arguments& arguments) {
  const auto options = read_run_options(arguments);
  if (!options) return options.error();
  auto output = Output::open(arguments, STDERR_FILENO);
  if (!output) return output.error();
  const auto opened = open_context(arguments);
  if (!opened) return opened.error();
  measure::Context& context = **opened;
  // JSON on standard error must stay JSON. The report's notes say the same.
  if (output->json() && !arguments.has("--output")) context.tell = [](std::string_view /*message*/) {};
  const auto gpus = select_job_gpus(arguments, context, options->tune || arguments.has("--cap"));
  if (!gpus) return gpus.error();
  for (const GpuStatus& gpu : *gpus) {
    if (auto held = hold_cap(arguments, context, gpu, "gpuwatt run"); !held) return held.error();
  }
  if (const auto leased = options->tune ? measure::prepare_tuning(context, *gpus) : Status(); !leased)
    return leased.error();

  const auto report = measure::run_job(context, *gpus, *options);
  if (!report && options->log) return report.error();
  if (!report) {
    tell(report.error().message());
    return report.error().fault == Fault::not_found ? kExitNoSuchCommand : kExitCannotRun;
  }
  const auto written = output->report(encode(*report), run_text(*report, *output));
  if (!written) tell(written.error().message());
  return report->status == kExitOk && !written ? kExitFailed : report->status;
}

const Registration run_registration({
    .name = "run",
    .summary = "Run a command and report its energy, like time",
    .description =
        "Passes the command's input, output, signals and exit status through. When it ends, reports time, kWh, cost "
        "and watts on standard error, and the work per joule: by the steps of a PyTorch job, or with --progress by "
        "what it prints. The energy is the whole card's.\n\nThe "
        "job is saved under /jobs, and its throughput per watt is in /metrics meanwhile. One that holds the GPU "
        "without progress raises a stalled event.\n\nWith --tune it searches, in six measurements, for the lowest cap "
        "within that slowdown, holds it as a lease, and searches again if the job changes for good.",
    .options = with_progress_options(
        {job_gpus_option(), value_option("--name", "TEXT", "What to call the job; by default its program or script"),
         value_option("--cap", "WATTS", "Hold the cards at this cap for as long as the job runs"),
         value_option("--tune", "PERCENT", "Find and hold the lowest cap that costs at most this much speed"),
         value_option("--settle", "DURATION", "With --tune, the least wait at each cap").or_default("10s"),
         value_option("--measure", "DURATION", "With --tune, the least time measured at each cap").or_default("20s"),
         value_option("--follow", "FILE", "Watch a job that is already running, by its log"),
         value_option("--stall-after", "DURATION", "How long the job may hold the GPU without progress")
             .or_default("10m"),
         sysfs_root_option(), trailing_option("COMMAND", "The job")}),
    .examples = {{"gpuwatt run -- python train.py", "Find what a training run costs"},
                 {"gpuwatt run --tune 5% -- python train.py", "Run it on less energy, and at most 5% slower"},
                 {"gpuwatt run --cap 210 --progress auto -- python train.py",
                  "Run it at 210 W, and count its steps per joule"}},
    .run = [](const Arguments& arguments) { return measure::reraise_signal(run_command(arguments)); },
});

}  // namespace
}  // namespace gpuwatt::cli
