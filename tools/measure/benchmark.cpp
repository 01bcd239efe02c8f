#include "tools/measure/benchmark.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "tools/measure/gpu_list.hpp"

namespace gpuwatt::measure {
namespace {

constexpr double kMaxSteadySeconds = 6;
constexpr double kQuietWaitSeconds = 60;
constexpr double kSettledWattsRatio = 0.03;
constexpr double kSettledCelsius = 1.5;
constexpr double kMaxClockSearchSeconds = 90;
constexpr double kMaxMeasureFactor = 3;
constexpr std::string_view kNothingMatched =
    R"(nothing matched --progress (by default a bar, "step N" or "iter N"), --rate or --metric)";

}  // namespace

bool has_settled(const PowerLog& power, double from, double to) {
  const double middle = (from + to) / 2;
  const auto change = [&](Quantity quantity) {
    const auto before = power.mean(quantity, from, middle);
    const auto after = power.mean(quantity, middle, to);
    return before && after ? std::abs(*after - *before) : 0;
  };
  const double watts = power.mean(&PowerReading::watts, from, to).value_or(0);
  return change(&PowerReading::watts) <= kSettledWattsRatio * watts &&
         change(&PowerReading::celsius) <= kSettledCelsius;
}

void describe_job(JobRecorder& recorder, BenchmarkReport& report) {
  report.name = recorder.job().name;
  report.unit = recorder.job().unit;
  report.gpu = recorder.gpus().front().id;
  report.gpu_name = gpu_names(recorder.gpus());
  report.simulated = recorder.gpus().front().simulated;
  std::ranges::copy(recorder.notes(), std::back_inserter(report.notes));
}

Benchmark::Benchmark(Context& context, JobRecorder& recorder, const Workload& workload, const Timing& timing,
                     ProgressDisplay& display)
    : context_(context), recorder_(recorder), workload_(workload), timing_(timing), display_(display) {}

Benchmark::Benchmark(Context& context, JobKind kind, const GpuStatus& gpu, const Workload& workload,
                     const Timing& timing, ProgressDisplay& display)
    : context_(context),
      own_recorder_(std::in_place, context,
                    JobDescription{kind, workload.name, workload.unit, {gpu}, workload.was_running()}),
      recorder_(*own_recorder_),
      workload_(workload),
      timing_(timing),
      display_(display) {}

void Benchmark::describe(BenchmarkReport& report) const {
  workload_.describe(report);
  describe_job(recorder_, report);
}

Status Benchmark::poll(double share, std::string_view activity) {
  display_.show(share, activity, power().latest().value_or(PowerReading()));
  recorder_.watch(workload_.progress());
  std::this_thread::sleep_for(50ms);
  if (context_.signals.received() != 0) return Error{Fault::system, "interrupted"};
  if (auto failure = workload_.failure()) return Error{Fault::system, *std::move(failure)};
  if (auto failure = context_.lease_failure()) return Error{Fault::conflict, *std::move(failure)};
  return {};
}

Error Benchmark::timed_out(std::string_view problem) const {
  return {Fault::system, fmt::format("{} in {}", problem, format_duration(from_seconds(timing_.timeout_seconds)))};
}

Result<ProgressLog::Bar> Benchmark::await_start() {
  for (const double start = steady_seconds(); steady_seconds() < start + timing_.timeout_seconds;) {
    if (const auto bar = workload_.progress().main_bar()) return *bar;
    if (auto polled = poll(0, "starting"); !polled) return polled.error();
  }
  return timed_out("no work was done");
}

bool Benchmark::is_idle(double span_seconds) const {
  const double now = recorder_.sampled_until();
  return std::ranges::all_of(recorder_.logs(), [&](const PowerLog* log) {
    return log->latest().value_or(PowerReading()).resting ||
           log->mean(&PowerReading::busy_percent, now - span_seconds, now).value_or(100) < kMinBusyPercent;
  });
}

Result<ProgressLog::Bar> Benchmark::await_steady() {
  const auto& progress = workload_.progress();
  const double span = std::min(timing_.min_settle_seconds, kMaxSteadySeconds);
  std::string_view problem;
  std::set<std::string_view> told;
  for (const double start = steady_seconds(); steady_seconds() < start + timing_.timeout_seconds;) {
    const auto bar = progress.steady_bar(span);
    if (bar && !is_idle(span)) return *bar;
    problem = bar ? "the job made progress, but this card stayed idle" : "progress did not become steady";
    if (!progress.last_change()) problem = kNothingMatched;
    if (steady_seconds() > start + kQuietWaitSeconds && told.insert(problem).second) {
      display_.begin(fmt::format("still waiting, since so far {}{}", problem, bar ? "" : progress.why_not_steady()), 0,
                     0);
    }
    if (auto polled = poll(0, ""); !polled) return polled.error();
  }
  return timed_out(problem);
}

Result<bool> Benchmark::settle() {
  const double start = steady_seconds();
  const auto clock_moves = [](const PowerLog* log) {
    return log->latest().value_or(PowerReading()).clock_limit_moving;
  };
  while (true) {
    const double now = recorder_.sampled_until();
    if (std::ranges::any_of(recorder_.logs(), clock_moves)) {
      if (now >= start + std::max(kMaxClockSearchSeconds, timing_.max_settle_seconds)) return false;
    } else if (now >= start + timing_.min_settle_seconds) {
      // The first moments are left out, since the power reading trails a change.
      const double from = std::max(now - timing_.min_settle_seconds, (3 * start + now) / 4);
      const bool settled =
          std::ranges::all_of(recorder_.logs(), [&](const PowerLog* log) { return has_settled(*log, from, now); });
      if (settled || now >= start + timing_.max_settle_seconds) return settled;
    }
    const double done = std::min((steady_seconds() - start) / timing_.min_settle_seconds, 1.0);
    if (auto polled = poll(timing_.settle_share() * done, "settling"); !polled) return polled.error();
  }
}

Result<std::optional<Measurement>> Benchmark::measure(ProgressLog::Bar bar, std::size_t length) {
  const auto settled = settle();
  if (!settled) return settled.error();
  auto measured = measure_now(bar, length);
  if (measured && *measured) (*measured)->settled = *settled;
  return measured;
}

Result<std::optional<Measurement>> Benchmark::measure_now(ProgressLog::Bar bar, std::size_t length) {
  const auto& progress = workload_.progress();
  const double start = recorder_.sampled_until();
  while (true) {
    auto intervals = progress.intervals(bar, start, std::min(recorder_.sampled_until(), workload_.checked_until()));
    const double paused_seconds = remove_pauses(intervals);
    double seconds = 0;
    for (const auto& interval : intervals) seconds += interval.seconds();
    const double done = std::min(seconds / timing_.measure_seconds,
                                 static_cast<double>(intervals.size()) / static_cast<double>(timing_.min_ticks)) /
                        static_cast<double>(length);
    if (done >= 1) {
      auto measured = measure_intervals(intervals, recorder_.logs());
      measured.paused_seconds = paused_seconds;
      if (measured.spread <= timing_.wanted_spread || done >= kMaxMeasureFactor) return std::optional(measured);
    }

    const auto last = progress.last_interval(bar);
    const double silence = steady_seconds() - last.to;
    if (silence > timing_.timeout_seconds) return timed_out("the job made no more progress");
    // Has the job moved on? A bar that stops short of its total usually resumes after an evaluation, so wait longer
    // for it. Some never resume, as when a learning-rate search stops early.
    const double grace = progress.unfinished(bar) ? timing_.timeout_seconds / 3 : timing_.measure_seconds;
    if (silence > std::max(grace, 5 * last.seconds()) && progress.steady_bar(0).value_or(bar) != bar) {
      return std::optional<Measurement>();
    }
    if (auto polled = poll(std::lerp(timing_.settle_share(), 1.0, std::min(done, 1.0)), "measuring"); !polled)
      return polled.error();
    if (progress.outranked(bar)) return std::optional<Measurement>();
  }
}

}  // namespace gpuwatt::measure
