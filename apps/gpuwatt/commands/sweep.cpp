#include "tools/measure/sweep/sweep.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "apps/gpuwatt/command_line/job_options.hpp"
#include "apps/gpuwatt/command_line/measuring.hpp"
#include "apps/gpuwatt/command_line/progress_options.hpp"
#include "apps/gpuwatt/views/progress_bar.hpp"
#include "apps/gpuwatt/views/reports.hpp"
#include "common/text.hpp"
#include "tools/measure/job/run.hpp"
#include "tools/measure/sweep/caps.hpp"

namespace gpuwatt::cli {
namespace {

constexpr std::size_t kMaxCaps = 50;

void check_sweep_combination(const Arguments& arguments, OptionReader& read) {
  const bool command = !arguments.trailing().empty();
  const bool job = command || arguments.has("--follow") || arguments.has("--counter");
  read.fail_if(arguments.has("--csv") && arguments.has("--json"), "give --csv or --json, not both");
  read.fail_if(command && arguments.has("--follow"), "give --follow or a command, not both");
  read.fail_if(!job && (arguments.has("--progress") || arguments.has("--rate") || arguments.has("--unit")),
               "--progress, --rate and --unit need a job: --follow LOG, or a command after --");
  for (const std::string option : {"--then", "--stall-after", "--each"}) {
    read.fail_if(!command && arguments.has(option), option + " needs a command after --");
  }
  for (const std::string option : {"--then", "--stall-after", "--settle", "--measure", "--min-ticks", "--wait"}) {
    read.fail_if(arguments.has("--each") && arguments.has(option),
                 "--each measures whole runs, so it takes no " + option);
  }
  for (const std::string option :
       {"--workload", "--portable", "--python", "--hip-library", "--kernels", "--kernel-timeout"}) {
    read.fail_if(job && arguments.has(option), option + " is for the generator, not for a job");
  }
}

/// Highest first, and each once.
Result<std::vector<int>> parse_caps(std::string_view text) {
  std::set<int> caps;
  for (const auto part : split(text, ',')) {
    const auto watts = parse_whole_watts(part);
    if (!watts) return bad_input("--caps takes watts such as 210,250,300: " + watts.error().message());
    caps.insert(*watts);
  }
  if (caps.size() > kMaxCaps) return bad_input(fmt::format("--caps takes at most {} caps", kMaxCaps));
  return std::vector(caps.rbegin(), caps.rend());
}

struct SweepRequest {
  measure::SweepOptions sweep;
  measure::JobOptions job;
  measure::JobDescription description;  ///< Without its cards. The generator names itself.
  bool has_job = false;
  measure::GeneratorOptions generator;
};

Result<SweepRequest> read_sweep_options(const Arguments& arguments) {
  OptionReader read(arguments);
  check_sweep_combination(arguments, read);
  const double settle = read.seconds("--settle", true);
  const auto ticks = parse_integer(*arguments.value("--min-ticks")).value_or(0);
  read.fail_if(ticks < 2, "--min-ticks takes a whole number of 2 or more");
  measure::SweepOptions sweep{.timing = {settle, measure::kMaxSettleFactor * settle, read.seconds("--measure"),
                                         static_cast<std::size_t>(ticks), read.seconds("--wait")},
                              .max_slowdown = read.percent("--max-slowdown"),
                              .apply = arguments.has("--apply")};
  if (const auto text = arguments.value("--caps")) sweep.caps = read.accept(parse_caps(*text)).value_or(sweep.caps);
  const bool follows = arguments.has("--follow") || (arguments.has("--counter") && arguments.trailing().empty());
  const bool has_job = follows || !arguments.trailing().empty();
  auto job = read_job(arguments, read, has_job && !arguments.has("--each"));
  job.timed = true;
  const bool report_on_stdout = arguments.value("--output").value_or("-") == "-";
  if (report_on_stdout && (arguments.has("--json") || arguments.has("--csv"))) job.output = STDERR_FILENO;
  const measure::JobDescription description{
      .kind = JobKind::sweep,
      .name = read.accept(read_job_name(arguments)).value_or(""),
      .unit = job.unit.empty() ? "runs" : job.unit,
      .was_running = follows,
      .stall_seconds = job.command.empty() || arguments.has("--each") ? 0 : read.seconds("--stall-after"),
      .command = job.command,
      .log = arguments.value("--follow")};
  return read.result(SweepRequest{sweep, job, description, has_job, read.generator()});
}

/// Returns the exit status.
int write_sweep(const Sweep& sweep, const Arguments& arguments, Output& output) {
  if (output.json() || arguments.has("--csv") || arguments.has("--output")) {
    tell(sweep.summary);
    if (const auto& measured = sweep.measured) {
      if (!measured->line.empty()) tell("measured: " + measured->line);
      for (const auto& bar : measured->other_bars) tell(fmt::format("passed over, as {}: {}", bar.reason, bar.line));
    }
    std::ranges::for_each(sweep.notes, tell);
    std::ranges::for_each(sweep.failures, tell);
  }
  const auto written =
      output.report(encode(sweep), arguments.has("--csv") ? sweep_csv(sweep) : sweep_text(sweep, output));
  if (!written) tell(written.error().message());
  return written && sweep.failures.empty() ? kExitOk : kExitFailed;
}

/// Does what --then says with the job, and returns its status if it was left to end by itself.
std::optional<int> finish_job(const measure::JobProcess& job, const std::string& then, measure::Context& context,
                              measure::JobRecorder& recorder) {
  const bool stopped = then == "stop" && !job.exit();
  if (stopped) kill(job.pid(), SIGTERM);
  if (!stopped && !job.exit() && context.signals.received() == 0) {
    tell(fmt::format("the sweep is over, and the job goes on as pid {}", job.pid()));
    if (then == "detach") return std::nullopt;
  }
  const int status = measure::watch_job(job, context, recorder).status;
  return stopped ? std::nullopt : std::optional(status);
}

/// Empty for --each, which starts its command itself.
Result<std::unique_ptr<measure::Workload>> start_workload(const Arguments& arguments, SweepRequest& request,
                                                          measure::Context& context) {
  if (arguments.has("--each")) return std::unique_ptr<measure::Workload>();
  if (request.has_job) return measure::start_job(request.job, arguments.value("--follow"), context);
  auto generator = measure::start_generator(request.generator, request.description.gpus.front(), *context.meter);
  if (generator && !arguments.has("--name")) request.description.name = (*generator)->name;
  if (generator) request.description.unit = (*generator)->unit;
  return generator;
}

Result<int> sweep_gpus(const Arguments& arguments, SweepRequest& request, measure::Context& context, Output& output) {
  auto workload = start_workload(arguments, request, context);
  if (!workload) return workload.error();
  const auto* process = dynamic_cast<const measure::JobProcess*>(workload->get());
  measure::JobRecorder recorder(context, request.description);
  ProgressBar bar(!request.job.command.empty());
  const Sweep sweep = *workload ? measure::run_sweep(context, recorder, **workload, request.sweep, bar)
                                : measure::run_sweep_each(context, recorder, request.job, request.sweep, bar);
  bar.erase();
  const auto figures_now = [&] {
    const measure::ProgressLog none;
    return recorder.figures(*workload ? (*workload)->progress() : none, recorder.sampled_until(), {});
  };
  auto figures = figures_now();
  if (process == nullptr) workload->reset();  // The generator stops here. The user's job goes on.
  const int signal = context.signals.received();
  const int status = write_sweep(sweep, arguments, output);

  std::optional<int> job_status;
  if (process != nullptr) {
    job_status = finish_job(*process, *arguments.value("--then"), context, recorder);
    figures = figures_now();
  }
  if (job_status) figures.exit_status = measure::shell_status(*job_status);
  static_cast<void>(recorder.finish(sweep.complete && job_status.value_or(kExitOk) == kExitOk, figures));
  if (job_status.value_or(kExitOk) != kExitOk) return *job_status;
  return signal != 0 ? measure::ended_by(signal) : status;
}

Result<int> sweep_command(const Arguments& arguments) {
  auto request = read_sweep_options(arguments);
  if (!request) return request.error();
  auto output = Output::open(arguments);
  if (!output) return output.error();
  const auto opened = open_context(arguments);
  if (!opened) return opened.error();
  measure::Context& context = **opened;
  const auto gpus = select_job_gpus(arguments, context, true);
  if (!gpus) return gpus.error();
  if (gpus->size() > 1 && !request->has_job) return bad_input("the generator loads one card: choose with --gpu");
  const auto caps = measure::prepare_sweep(context, *gpus, request->sweep.caps, arguments.has("--override-policies"));
  if (!caps) return caps.error();
  request->sweep.caps = *caps;
  request->description.gpus = *gpus;
  return sweep_gpus(arguments, *request, context, *output);
}

const Registration sweep_registration({
    .name = "sweep",
    .summary = "Measure what each power cap costs in speed",
    .description =
        "Steps through the caps from the highest down, lets the card settle at each, measures, and repeats the first "
        "to expose drift. It recommends the lowest cap within --max-slowdown of the best throughput.\n\nThe load is "
        "the generator's, or your own job's, which goes on afterwards. The caps are a lease: however "
        "the sweep ends, the card is as it was within 15 s. Policies still bind, and the caps that they rule out are "
        "not compared.",
    .options = with_generator_options(with_progress_options(
        {job_gpus_option(), value_option("--name", "TEXT", "What to call the job; by default its program or script"),
         value_option("--caps", "LIST", "Watts such as 210,250,300; by default five, up to the card's default"),
         value_option("--settle", "DURATION", "The least wait at each cap; up to thrice this while the card settles")
             .or_default("10s"),
         value_option("--measure", "DURATION", "The least time measured at each cap").or_default("20s"),
         value_option("--min-ticks", "N", "The least number of progress ticks measured at each cap").or_default("5"),
         value_option("--max-slowdown", "PERCENT", "How much speed the recommendation may cost").or_default("10%"),
         flag_option("--override-policies", "Set policies aside while the sweep runs, but not those on heat or supply"),
         flag_option("--each", "Run the command to its end once at each cap, as for a benchmark"),
         flag_option("--apply", "Keep the recommended cap"), flag_option("--csv", "Report in CSV"),
         value_option("--follow", "FILE", "Measure a job that is already running, by its log"),
         value_option("--wait", "DURATION", "How long to wait for steady progress").or_default("15m"),
         value_option("--then", "WHAT", "After the sweep: stay with the command, leave it running, or end it")
             .one_of({"wait", "detach", "stop"})
             .or_default("wait"),
         value_option("--stall-after", "DURATION", "How long the command may hold the GPU without progress")
             .or_default("10m"),
         trailing_option("COMMAND", "The job to start and measure")})),
    .examples = {{"gpuwatt sweep", "Sweep the card's range with the training proxy"},
                 {"gpuwatt sweep --caps 210,250,300 -- python train.py",
                  "Sweep your own job by the progress that it shows"},
                 {R"(gpuwatt sweep --apply --follow train.log --progress 'step (\d+)')",
                  "Tune a job that is running, and keep the result"}},
    .run = [](const Arguments& arguments) { return measure::reraise_signal(sweep_command(arguments)); },
});

}  // namespace
}  // namespace gpuwatt::cli
