#include "tools/measure/tune/tuner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "common/format.hpp"
#include "common/tuning/search.hpp"
#include "tools/measure/sweep/analysis.hpp"
#include "tools/measure/sweep/caps.hpp"

namespace gpuwatt::measure {
namespace {

constexpr std::size_t kMinTuneTicks = 10;
constexpr double kTuneSpread = 0.004;  // Six measurements that are as good place the slowdown within a point.
constexpr double kNotableSlowdownError = 0.0075;
constexpr double kTuneTimeoutSeconds = 900;
constexpr double kUntilFurtherNotice = std::numeric_limits<double>::max();

/// The terminal is the job's, so it says only why tuning cannot start, and only once.
class QuietDisplay : public ProgressDisplay {
 public:
  explicit QuietDisplay(const Context& context) : context_(context) {}

  void begin(const std::string& stage, double /*from*/, double /*to*/) override {
    if (!std::exchange(told_, true)) context_.tell("tuning is " + stage);
  }
  void show(double /*share*/, std::string_view /*activity*/, const PowerReading& /*reading*/) override {}

 private:
  const Context& context_;
  bool told_ = false;
};

class Tuner {
 public:
  Tuner(Context& context, JobRecorder& recorder, const Workload& job, const TuneOptions& options,
        const SearchLimits& limits)
      : context_(context),
        job_(job),
        limits_(limits),
        display_(context),
        benchmark_(context, recorder, job,
                   {options.settle_seconds, kMaxSettleFactor * options.settle_seconds, options.measure_seconds,
                    kMinTuneTicks, kTuneTimeoutSeconds, kTuneSpread},
                   display_),
        report_{.max_slowdown = limits.max_slowdown, .baseline_watts = limits.top_watts} {}

  TuningReport run() {
    while (!ended()) {
      static_cast<void>(context_.set_caps(limits_.top_watts));
      const auto bar = benchmark_.await_steady();
      if (!bar) continue;
      bar_ = *bar;
      if (const auto cap_watts = search()) hold(*cap_watts);
      report_ = with_savings();
      trials_.clear();
      spells_.clear();
      top_power_watts_.reset();
    }
    return report_;
  }

 private:
  /// A stretch of time at one cap.
  struct Spell {
    int cap_watts;
    double from;
    double to = kUntilFurtherNotice;
  };

  struct TimedTrial : Trial {
    double from;
  };

  bool ended() const { return job_.failure() || context_.signals.received() != 0 || context_.lease_failure(); }

  /// Waits out evaluations, stalls and a restart of the daemon. Empty at the end, or once another bar is the job's main
  /// one.
  std::optional<TimedTrial> measure(int cap_watts) {
    while (!ended()) {
      const bool moves = spells_.empty() || spells_.back().cap_watts != cap_watts;
      if (moves && !context_.set_caps(cap_watts)) {
        std::this_thread::sleep_for(1s);
        continue;
      }
      if (moves && !spells_.empty()) spells_.back().to = steady_seconds();
      if (moves) spells_.push_back({cap_watts, steady_seconds()});
      const auto measured = moves ? benchmark_.measure(bar_) : benchmark_.measure_now(bar_);
      if (measured && *measured) return trial_of(cap_watts, **measured);
      if (job_.progress().main_bar() != bar_) break;
    }
    return std::nullopt;
  }

  /// Its cap is the one that the cards really had, which a policy may have lowered.
  TimedTrial trial_of(int cap_watts, const Measurement& measured) {
    const PowerLogs& logs = benchmark_.recorder().logs();
    TimedTrial trial{{make_sweep_point(cap_watts, measured, logs).held_watts.value_or(cap_watts), measured.throughput,
                      measured.spread.value_or(0)},
                     measured.from};
    for (const PowerLog* log : logs) {
      trial.draw_watts =
          std::max(trial.draw_watts, mean_watts(std::array{Interval{measured.from, measured.to}}, {log}));
    }
    if (trials_.empty()) top_power_watts_ = measured.power_watts;
    return trial;
  }

  std::optional<int> search() {
    while (true) {
      const auto step = next_step(trials_, limits_);
      if (step.action == SearchStep::Action::hold) return step.cap_watts;
      if (step.action == SearchStep::Action::restart) {
        trials_.clear();
        return std::nullopt;
      }
      const auto trial = measure(step.cap_watts);
      if (!trial) return std::nullopt;
      trials_.push_back(*trial);
      ++report_.measurements;
    }
  }

  void hold(int cap_watts) {
    const SpeedCurve curve(trials_, limits_.floor_watts);
    ++report_.searches;
    report_.baseline_watts = curve.top().cap_watts;
    report_.cap_watts = cap_watts;
    report_.slowdown = curve.at(cap_watts).slowdown;
    context_.tell(fmt::format("holding {} W, an estimated {} slower than {} W", cap_watts,
                              format_percent(report_.slowdown), report_.baseline_watts));
    const double error = curve.at(cap_watts).error;
    if (error > kNotableSlowdownError && !std::exchange(told_uneven_, true)) {
      context_.warn(
          "The job's steps are too uneven to place the limit within a point, so the cap errs high and the "
          "estimates are rough; a longer --measure helps.");
    }
    Trial expected{cap_watts, curve.throughput_at(cap_watts), error};
    std::vector<Trial> recent;
    std::vector<double> starts;
    while (true) {
      benchmark_.recorder().set_report({{"tuning", encode(with_savings())}});
      const auto trial = measure(cap_watts);
      if (!trial) return;
      // A policy that lowers the cap for a while slows the job, but does not change it.
      if (trial->cap_watts < cap_watts - 1) continue;
      if (!expected.draw_watts) expected.draw_watts = trial->draw_watts;
      recent.push_back(*trial);
      starts.push_back(trial->from);
      if (has_shifted(recent, expected)) break;
      if (recent.size() < kLastingMeasurements) continue;
      recent.erase(recent.begin());
      starts.erase(starts.begin());
    }
    // What the changed job would have used at the top is not known.
    spells_.back().to = starts.front();
    context_.tell("the job's speed or draw has changed, so the search starts again");
  }

  /// The report, with what the present search's spells have saved and cost.
  TuningReport with_savings() {
    TuningReport report = report_;
    if (trials_.size() < 2) return report;
    const SpeedCurve curve(trials_, limits_.floor_watts);
    for (const Spell& spell : spells_) {
      auto intervals =
          job_.progress().intervals(bar_, spell.from, std::min(spell.to, benchmark_.recorder().sampled_until()));
      remove_pauses(intervals);
      if (intervals.empty() || spell.cap_watts >= curve.top().cap_watts) continue;
      const auto measured = measure_intervals(intervals, benchmark_.recorder().logs());
      const int held_watts = make_sweep_point(spell.cap_watts, measured, benchmark_.recorder().logs())
                                 .held_watts.value_or(spell.cap_watts);
      const double lost_seconds = measured.seconds * curve.at(held_watts).slowdown;
      report.time_lost_seconds = report.time_lost_seconds.value_or(0) + lost_seconds;
      if (!measured.power_watts || !top_power_watts_) continue;
      report.energy_saved_joules = report.energy_saved_joules.value_or(0) +
                                   *top_power_watts_ * (measured.seconds - lost_seconds) -
                                   *measured.power_watts * measured.seconds;
    }
    return report;
  }

  Context& context_;
  const Workload& job_;
  SearchLimits limits_;
  QuietDisplay display_;
  Benchmark benchmark_;
  bool told_uneven_ = false;
  TuningReport report_;  ///< Without the savings of the present search.

  // Of the present search.
  ProgressLog::Bar bar_ = 0;
  std::vector<Trial> trials_;
  std::vector<Spell> spells_;
  std::optional<double> top_power_watts_;
};

}  // namespace

Status prepare_tuning(Context& context, const std::vector<GpuStatus>& gpus) {
  if (!context.client) return Error{Fault::unavailable, "--tune needs the daemon, which is not running"};
  std::optional<int> present_watts;
  for (const GpuStatus& gpu : gpus) {
    const auto watts = gpu.power_cap.target_watts ? gpu.power_cap.target_watts : gpu.power_cap.last_read_watts;
    if (watts && present_watts && watts != present_watts) {
      return Error{
          Fault::conflict,
          fmt::format("--tune gives all its cards one cap, but they are at {} and {} W: give them the same first",
                      *present_watts, *watts)};
    }
    if (watts) present_watts = watts;
  }
  for (const GpuStatus& gpu : gpus) {
    auto lease =
        Lease::take(*context.client, gpu.id,
                    present_watts ? WattsSpec(*present_watts) : WattsSpec(NamedWatts::standard), "gpuwatt run --tune");
    if (!lease) return lease.error();
    context.leases.push_back(*std::move(lease));
  }
  return {};
}

TuningReport tune_job(Context& context, JobRecorder& recorder, const Workload& job, const TuneOptions& options) {
  const PowerCap range = leased_range(context);
  const int top_watts = range.target_watts.value_or(0);
  const SearchLimits limits{range.floor_watts.value_or(top_watts), top_watts, options.max_slowdown};
  if (limits.floor_watts >= top_watts) {
    context.warn(fmt::format("There is nothing to tune: the cap is {} W already, the lowest there is.", top_watts));
    return {.max_slowdown = options.max_slowdown, .baseline_watts = top_watts};
  }
  if (range.default_watts > top_watts) {
    context.warn(fmt::format("Tuning starts from the present cap of {} W; the job may be faster at the default {} W.",
                             top_watts, *range.default_watts));
  }
  auto report = Tuner(context, recorder, job, options, limits).run();
  if (report.searches == 0) {
    context.notes.emplace_back(
        report.measurements == 0
            ? "The job was not tuned: its progress was never steady for long enough on a busy card."
            : "Tuning ended before its search did, so it names no cap.");
  }
  return report;
}

}  // namespace gpuwatt::measure
