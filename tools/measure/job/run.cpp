#include "tools/measure/job/run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "common/text.hpp"
#include "common/units.hpp"
#include "tools/measure/gpu_list.hpp"

namespace gpuwatt::measure {
namespace {

constexpr double kMinUnreadSeconds = 1;
constexpr double kRoughIntervals = 3;

/// `ended` waits a moment for that.
void watch_until(const auto& ended, const Workload& job, Context& context, JobRecorder& recorder) {
  for (bool lease_lost = false, output_lost = false, over = false; !over;) {
    over = ended();
    if (const auto lost = job.lost_output(); lost && !std::exchange(output_lost, true)) context.warn(*lost);
    if (const auto failure = context.lease_failure(); failure && !std::exchange(lease_lost, true)) {
      context.warn(fmt::format("The job went on without its cap: {}.", *failure));
    }
    if (!over) recorder.watch(job.progress());
  }
  if (std::ranges::any_of(context.leases, &Lease::was_lost))
    context.notes.emplace_back(
        "The cap's lease was lost for a while, as in a restart of the daemon, and was asked for again.");
}

/// How the job ended is not known, so the status is this program's own.
JobProcess::Exit watch_log(const Workload& job, Context& context, JobRecorder& recorder) {
  const auto ended = [&] {
    std::this_thread::sleep_for(100ms);
    return job.failure() || context.signals.received() != 0;
  };
  watch_until(ended, job, context, recorder);
  const JobProcess::Exit exit{steady_seconds(), ended_by(context.signals.received())};
  context.meter->await_energy(exit.time);
  return exit;
}

/// For a job that the daemon has no record of, at the mean price of the energy that its cards used meanwhile.
std::optional<double> unrecorded_cost(const RunReport& report, const Context& context) {
  if (!context.client || !report.energy_kwh) return std::nullopt;
  const auto since_start = fmt::format("-{:.0f}s", std::ceil(report.seconds) + 1);
  const auto used = context.client->energy({.range = {since_start}, .by = "month", .gpus = join(report.gpus, ",")});
  if (!used || !used->total_cost || used->total_kwh <= 0) return std::nullopt;
  return *report.energy_kwh * *used->total_cost / *used->total_kwh;
}

/// Whether a card that has readings may have worked while it had none.
bool has_gap(const PowerLogs& logs, double from, double to) {
  constexpr double kMinGapSeconds = 0.1;
  constexpr double kMinGapShare = 0.01;
  return std::ranges::any_of(logs, [&](const PowerLog* log) {
    const EnergyTotals energy = log->energy(from, to);
    const double unknown_seconds = to - from - energy.metered_seconds - energy.resting_seconds;
    return energy.metered_seconds > 0 && unknown_seconds > std::max(kMinGapSeconds, kMinGapShare * (to - from));
  });
}

void add_energy(RunReport& report, const JobRecorder& recorder, double end, const Context& context) {
  const auto energy = total_energy(recorder.logs(), recorder.started(), end);
  const DaemonInfo& daemon = context.daemon;
  report.currency = daemon.currency;
  report.unmeasured_seconds = std::max(report.seconds - energy.value_or(EnergyTotals()).metered_seconds, 0.0);
  if (!energy) return;
  report.energy_kwh = energy->joules / kJoulesPerKilowattHour;
  if (report.work && has_gap(recorder.logs(), recorder.started(), end)) {
    report.notes.emplace_back("Some of the work may have been done without readings, so there is no work per joule.");
  } else if (report.work && energy->joules > 0) {
    report.work_per_joule = *report.work / energy->joules;
  }
  if (report.seconds < kRoughIntervals * daemon.interval_seconds && context.client) {
    report.notes.emplace_back("The job spanned few readings of the card, so its energy is rough.");
  }
  if (report.unmeasured_seconds <= kMinUnreadSeconds || report.gpus.size() > 1) return;
  report.notes.push_back(fmt::format(
      "The energy leaves out {:.0f} s without readings, when the card was idle or it or the daemon was away.",
      report.unmeasured_seconds));
}

}  // namespace

Result<std::unique_ptr<Workload>> start_job(const JobOptions& job, const std::optional<std::string>& log,
                                            Context& context) {
  if (log) return follow_log(*log, *job.reader, job.unit);
  if (job.counter && job.command.empty()) return watch_counter(*job.counter, job.unit);
  auto process = JobProcess::start(job, context);
  if (!process) return process.error();
  return {*std::move(process)};
}

JobProcess::Exit watch_job(const JobProcess& job, Context& context, JobRecorder& recorder) {
  watch_until([&] { return job.exit(100ms).has_value(); }, job, context, recorder);
  auto exit = job.wait();
  context.meter->await_energy(exit.time);
  if (exit.status == 0 && job.lost_output()) exit.status = EXIT_FAILURE;
  return exit;
}

Result<RunReport> run_job(Context& context, const std::vector<GpuStatus>& gpus, const RunOptions& options) {
  RunReport report{.name = options.name,
                   .gpus = gpu_ids(gpus),
                   .gpu_name = gpu_names(gpus),
                   .simulated = gpus.front().simulated,
                   .unit = options.job.unit};
  JobRecorder recorder(
      context, {JobKind::run, report.name, report.unit, gpus, options.job.command.empty(), options.stall_seconds,
                options.job.command, options.log, options.stalls_only_in_training});
  const auto job = start_job(options.job, options.log, context);
  if (!job) return job.error();
  const auto* process = dynamic_cast<const JobProcess*>(job->get());
  if (options.log) context.tell("following the log until the process that writes it ends, or until Ctrl-C");
  if (!options.log && process == nullptr) context.tell("reading the counter until Ctrl-C");
  if (options.tune) report.tuning = tune_job(context, recorder, **job, *options.tune);
  // A job that outlives a signal must not be left at a cap that was only being tried.
  if (options.tune && context.signals.received() != 0) context.leases.clear();
  const auto exit = process != nullptr ? watch_job(*process, context, recorder) : watch_log(**job, context, recorder);

  const ProgressLog& progress = (*job)->progress();
  const auto bar = progress.main_bar();
  auto intervals = bar ? progress.intervals(*bar, 0, steady_seconds()) : std::vector<Interval>();
  // An evaluation shows in the output as another count, but between steps only as a pause.
  if (bar == ProgressLog::kStepsBar) remove_pauses(intervals);
  std::optional<Measurement> overall;
  if (!intervals.empty()) overall = measure_intervals(intervals, recorder.logs());
  if (!bar && !options.job.counts()) report.unit.clear();
  JobFigures& figures = report;
  figures = recorder.figures(progress, exit.time, overall);
  report.status = exit.status;
  if (process != nullptr) report.exit_status = shell_status(exit.status);
  report.seconds = exit.time - recorder.started();
  report.notes = context.notes;
  std::ranges::copy(recorder.notes(), std::back_inserter(report.notes));
  add_energy(report, recorder, exit.time, context);
  report.measured = progress.measured(bar);
  std::ranges::copy(progress.notes(bar), std::back_inserter(report.notes));
  if (options.job.counts() && !bar) {
    report.notes.emplace_back(options.job.reader || options.job.counter
                                  ? "No count was seen to grow over time, so the work is unknown."
                                  : "No optimizer of PyTorch was seen to step, so the work is unknown.");
  }
  recorder.finish_with_report(report.exit_status.value_or(0) == 0, figures, report);
  report.cost = report.job_id ? recorder.recorded_cost() : unrecorded_cost(report, context);
  return report;
}

}  // namespace gpuwatt::measure
