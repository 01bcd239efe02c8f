#include "tools/measure/sweep/sweep.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tools/measure/gpu_list.hpp"
#include "tools/measure/sweep/analysis.hpp"
#include "tools/measure/sweep/each.hpp"

namespace gpuwatt::measure {
namespace {

constexpr std::size_t kMaxLength = 4;  // Of a measurement whose spread is wide, in times the usual.
constexpr double kColdStartRatio = 1.02;

/// Points are kept by progress bar, so that a job's other phases neither mix with the main one nor restart its sweep.
struct PointsByBar {
  std::vector<SweepPoint>& current() { return points[bar]; }

  std::map<ProgressLog::Bar, std::vector<SweepPoint>> points;
  ProgressLog::Bar bar = 0;
};

Status begin_point(const Context& context, const std::vector<int>& caps, std::size_t done, ProgressDisplay& display) {
  const std::size_t count = caps.size() + 1;
  const auto share = [&](std::size_t points) { return static_cast<double>(points) / static_cast<double>(count); };
  const int watts = caps[done % caps.size()];
  display.begin(fmt::format("{} W ({} of {})", watts, done + 1, count), share(done), share(done + 1));
  return context.set_caps(watts);
}

/// Measures again, for twice as long each time, while the spread is wide.
Result<std::optional<Measurement>> measure_point(Benchmark& benchmark, ProgressLog::Bar bar, double max_slowdown) {
  for (std::size_t length = 1;; length *= 2) {
    auto measured = benchmark.measure(bar, length);
    if (!measured || !*measured || !is_wide((*measured)->spread, max_slowdown) || length == kMaxLength) return measured;
  }
}

/// Measures at each cap, and at the first again.
Status measure_points(const Context& context, Benchmark& benchmark, const SweepOptions& options,
                      ProgressDisplay& display, PointsByBar& points) {
  const auto& caps = options.caps;
  for (bool steady = false; points.current().size() <= caps.size();) {
    if (!steady) {
      display.begin("waiting for steady progress on " + gpu_labels(benchmark.recorder().gpus()), 0, 0);
      const auto bar = benchmark.await_steady();
      if (!bar) return bar.error();
      points.bar = *bar;
    }
    const std::size_t done = points.current().size();
    if (auto begun = begin_point(context, caps, done, display); !begun) return begun;
    const auto measured = measure_point(benchmark, points.bar, options.max_slowdown);
    if (!measured) return measured.error();
    steady = measured->has_value();
    if (steady)
      points.current().push_back(make_sweep_point(caps[done % caps.size()], **measured, benchmark.recorder().logs()));
  }
  return {};
}

Status measure_runs(Context& context, JobRecorder& recorder, const JobOptions& job, const SweepOptions& options,
                    ProgressDisplay& display, std::vector<SweepPoint>& points, BenchmarkReport& report) {
  const auto& caps = options.caps;
  for (bool warm = false; points.size() <= caps.size();) {
    if (auto begun = begin_point(context, caps, points.size(), display); !begun) return begun;
    auto measured = measure_one_run(context, recorder, job, report);
    if (measured && is_wide(measured->spread, options.max_slowdown))
      measured = measure_one_run(context, recorder, job, report);
    if (!measured) return measured.error();
    points.push_back(make_sweep_point(caps[points.size() % caps.size()], *measured, recorder.logs()));
    // A first run often fills caches and compiles kernels. That is not the cap's doing, so the repeat replaces it.
    if (points.size() > caps.size() && !std::exchange(warm, true) &&
        points.back().throughput > kColdStartRatio * points.front().throughput) {
      points.front() = points.back();
      points.pop_back();
      context.notes.emplace_back("The first run was slow, and was left out as a warm-up.");
    }
  }
  return {};
}

void apply_recommendation(const Client& client, Sweep& sweep) {
  if (!sweep.recommended_watts) {
    sweep.failures.emplace_back("no cap was applied, since none is recommended");
    return;
  }
  for (const std::string& gpu : sweep.gpus) {
    const auto cap = client.set_cap(gpu, CapRequest{*sweep.recommended_watts});
    if (!cap) sweep.failures.push_back("cannot apply the cap: " + cap.error().message());
    if (cap && !cap->warning.empty()) sweep.notes.push_back(cap->warning.sentence());
  }
  sweep.applied = sweep.failures.empty();
}

void save_sweep(const Client& client, Sweep& sweep) {
  Sweep stored = sweep;
  stored.measured.reset();
  if (const auto saved = client.post<Sweep>("/sweeps", stored)) {
    sweep.id = saved->id;
    sweep.time = saved->time;
  } else {
    sweep.notes.push_back(not_saved_note("/sweeps", saved.error()));
  }
}

/// Completes a sweep that has been analysed and described. Its speeds are `counted` if they are of the job's work
/// alone.
void conclude(Context& context, JobRecorder& recorder, const Status& measured, bool counted, bool apply, Sweep& sweep) {
  std::vector<SweepPoint> compared;
  std::ranges::copy_if(sweep.points, std::back_inserter(compared), &SweepPoint::compared);
  std::ranges::sort(compared, {}, &SweepPoint::from);
  if (counted && sweep.recommended_watts) recorder.save_curve(CurveSource::sweep, compared);
  context.leases.clear();
  sweep.gpus = gpu_ids(recorder.gpus());
  std::ranges::copy(context.notes, std::back_inserter(sweep.notes));
  if (!measured) sweep.failures.push_back(measured.error().message());
  if (measured && apply) apply_recommendation(*context.client, sweep);
  if (measured) save_sweep(*context.client, sweep);
  recorder.set_report({{"sweep_id", encode(sweep.id)}});
}

}  // namespace

Sweep run_sweep(Context& context, JobRecorder& recorder, const Workload& workload, const SweepOptions& options,
                ProgressDisplay& display) {
  Benchmark benchmark(context, recorder, workload, options.timing, display);
  PointsByBar points;
  const auto status = measure_points(context, benchmark, options, display, points);
  Sweep sweep =
      analyse_sweep(points.current(), static_cast<bool>(status), options.max_slowdown, recorder.gpus().size());
  benchmark.describe(sweep);
  workload.describe_progress(points.current().empty() ? std::nullopt : std::optional(points.bar), sweep);
  conclude(context, recorder, status, !workload.progress().is_doubtful(points.bar), options.apply, sweep);
  return sweep;
}

Sweep run_sweep_each(Context& context, JobRecorder& recorder, const JobOptions& job, const SweepOptions& options,
                     ProgressDisplay& display) {
  std::vector<SweepPoint> points;
  BenchmarkReport report;
  const auto status = measure_runs(context, recorder, job, options, display, points, report);
  Sweep sweep = analyse_sweep(points, static_cast<bool>(status), options.max_slowdown, recorder.gpus().size());
  std::ranges::copy(sweep.notes, std::back_inserter(report.notes));
  static_cast<BenchmarkReport&>(sweep) = report;
  describe_job(recorder, sweep);
  conclude(context, recorder, status, job.counts(), options.apply, sweep);
  return sweep;
}

}  // namespace gpuwatt::measure
