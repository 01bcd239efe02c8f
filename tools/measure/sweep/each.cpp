#include "tools/measure/sweep/each.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "tools/measure/benchmark.hpp"
#include "tools/measure/job/run.hpp"

namespace gpuwatt::measure {
namespace {

/// From the first reading of a busy card to the last. The whole span, if there are not two.
Interval busy_part(const PowerLogs& logs, const Interval& span) {
  Interval busy{span.to, span.from};
  for (const PowerLog* log : logs) {
    for (const auto& reading : log->between(span.from, span.to)) {
      if (reading.busy_percent < kMinBusyPercent) continue;
      busy = {std::min(busy.from, reading.time), std::max(busy.to, reading.time)};
    }
  }
  return busy.seconds() > 0 ? busy : span;
}

}  // namespace

Result<Measurement> measure_one_run(Context& context, JobRecorder& recorder, const JobOptions& job,
                                    BenchmarkReport& report) {
  recorder.await_sample(steady_seconds());
  if (context.signals.received() != 0) return Error{Fault::system, "interrupted"};
  const double start = steady_seconds();
  const auto process = JobProcess::start(job, context);
  if (!process) return process.error();
  const auto exit = watch_job(**process, context, recorder);
  if (context.signals.received() != 0) return Error{Fault::system, "interrupted"};
  if (auto failure = context.lease_failure()) return Error{Fault::conflict, *std::move(failure)};
  if (exit.status != 0) return Error{Fault::system, (*process)->lost_output().value_or(*(*process)->failure())};

  report = {};
  (*process)->describe(report);
  if (!job.counts()) {
    report.notes.emplace_back(
        "Each run was timed whole, so its start-up hides part of the slowdown; --rate or --progress leaves that out.");
    return measure_intervals(std::array{Interval{start, exit.time, 1}}, recorder.logs());
  }
  const ProgressLog& progress = (*process)->progress();
  const auto bar = progress.main_bar();
  auto intervals = bar ? progress.intervals(*bar, start, steady_seconds()) : std::vector<Interval>();
  const double paused_seconds = remove_pauses(intervals);
  if (const auto rate = progress.last_rate(); rate && intervals.empty()) {
    // A benchmark may print one rate, as it ends.
    intervals = {busy_part(recorder.logs(), {start, exit.time})};
    intervals.front().work = *rate * intervals.front().seconds();
    if (intervals.front().from == start) {
      report.notes.emplace_back("The card was hardly seen busy, so the power is the whole run's, with its start-up.");
    }
  }
  (*process)->describe_progress(progress.last_rate() ? ProgressLog::kOnlyBar : bar, report);
  if (intervals.empty()) return Error{Fault::system, "the command showed too little progress to be timed"};
  auto measured = measure_intervals(intervals, recorder.logs());
  measured.paused_seconds = paused_seconds;
  return measured;
}

}  // namespace gpuwatt::measure
