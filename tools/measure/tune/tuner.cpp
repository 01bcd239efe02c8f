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

/// The cap that a card would have with no policy and no lease.
std::optional<int> own_watts(const PowerCap& cap) {
  if (cap.temporary) return cap.temporary->watts;
  if (cap.manual_watts) return cap.manual_watts;
  if (cap.original_watts) return cap.original_watts;
  return cap.source.kind == CapSource::Kind::none && cap.last_read_watts ? cap.last_read_watts : cap.default_watts;
}

/// The highest cap that tuning may use now. `gpus` are as they were before it, when any lease was an outer one.
int baseline_watts(const Context& context, const std::vector<GpuStatus>& gpus) {
  int watts = std::numeric_limits<int>::max();
  for (std::size_t card = 0; card < gpus.size(); ++card) {
    const PowerCap cap = context.leases.at(card)->power_cap();
    const auto& outer = gpus[card].power_cap.lease;
    watts = std::min(watts, outer ? outer->watts : own_watts(cap).value_or(cap.target_watts.value_or(0)));
  }
  return watts;
}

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
      await_free_card();
      const auto bar = benchmark_.await_steady();
      if (!bar) continue;
      bar_ = *bar;
      if (const auto cap_watts = search()) hold(*cap_watts);
      report_ = with_savings();
      trials_.clear();
      points_.clear();
      spells_.clear();
      top_power_watts_.reset();
    }
    if (report_.searches == 0) context_.notes.push_back(why_not_tuned());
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
    SweepPoint point;
  };

  bool ended() const { return job_.failure() || context_.signals.received() != 0 || context_.lease_failure(); }

  int baseline_now() { return baseline_watts(context_, benchmark_.recorder().gpus()); }

  void note_held(const std::string& by) {
    if (std::exchange(held_by_, by).empty())
      context_.tell(fmt::format("tuning waits while {} holds the card back", by));
  }

  /// Under a lower limit every cap would seem to cost nothing.
  void await_free_card() {
    for (int set_watts = 0; !ended(); static_cast<void>(benchmark_.poll(0, ""))) {
      limits_.top_watts = baseline_now();
      if (set_watts != limits_.top_watts && context_.set_caps(limits_.top_watts)) set_watts = limits_.top_watts;
      const auto held = std::ranges::find_if(context_.leases, [&](const auto& lease) {
        return lease->power_cap().target_watts.value_or(set_watts) < set_watts;
      });
      if (held != context_.leases.end()) {
        note_held((*held)->power_cap().source.text());
      } else if (set_watts > limits_.floor_watts) {
        return;
      }
    }
  }

  std::string why_not_tuned() const {
    if (!held_by_.empty()) return fmt::format("The job was not tuned: {} held the card back.", held_by_);
    return report_.measurements == 0
               ? "The job was not tuned: its progress was never steady for long enough on a busy card."
               : "Tuning ended before its search did, so it names no cap.";
  }

  /// Waits out evaluations, stalls and a restart of the daemon. Empty at the end, once the baseline has changed, or
  /// once another bar is the job's main one.
  std::optional<TimedTrial> measure(int cap_watts) {
    while (!ended() && baseline_now() == limits_.top_watts) {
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

  TimedTrial trial_of(int cap_watts, const Measurement& measured) {
    const PowerLogs& logs = benchmark_.recorder().logs();
    TimedTrial trial{{cap_watts, measured.throughput, measured.spread.value_or(0)},
                     make_sweep_point(cap_watts, measured, logs)};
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
      if (!ran_at_its_cap(trial->point)) {
        note_held(trial->point.limited_by.empty() ? "another cap" : trial->point.limited_by.c_str());
        return std::nullopt;
      }
      held_by_.clear();
      trials_.push_back(*trial);
      points_.push_back(trial->point);
      ++report_.measurements;
    }
  }

  void hold(int cap_watts) {
    const SpeedCurve curve(trials_, limits_.floor_watts);
    ++report_.searches;
    if (!job_.progress().is_doubtful(bar_)) benchmark_.recorder().save_curve(CurveSource::run, points_);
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
      if (!ran_at_its_cap(trial->point)) continue;
      if (!expected.draw_watts) expected.draw_watts = trial->draw_watts;
      recent.push_back(*trial);
      starts.push_back(trial->point.from);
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
  std::string held_by_;  ///< What has kept a search from going on.
  TuningReport report_;  ///< Without the savings of the present search.

  // Of the present search.
  ProgressLog::Bar bar_ = 0;
  std::vector<Trial> trials_;
  std::vector<SweepPoint> points_;
  std::vector<Spell> spells_;
  std::optional<double> top_power_watts_;
};

}  // namespace

Status prepare_tuning(Context& context, const std::vector<GpuStatus>& gpus) {
  if (!context.client) return Error{Fault::unavailable, "--tune needs the daemon, which is not running"};
  std::optional<int> present_watts;
  for (const GpuStatus& gpu : gpus) {
    const auto watts = gpu.power_cap.lease ? gpu.power_cap.lease->watts : own_watts(gpu.power_cap);
    if (watts && present_watts && watts != present_watts) {
      return Error{
          Fault::conflict,
          fmt::format("--tune gives all its cards one cap, but they are at {} and {} W: give them the same first",
                      *present_watts, *watts)};
    }
    if (watts) present_watts = watts;
  }
  const auto watts = present_watts ? WattsSpec(*present_watts) : WattsSpec(NamedWatts::standard);
  for (const GpuStatus& gpu : gpus) {
    auto taken = context.take_lease(gpu, {.watts = watts, .holder = "gpuwatt run --tune", .measuring = true});
    if (!taken) return taken;
  }
  return {};
}

TuningReport tune_job(Context& context, JobRecorder& recorder, const Workload& job, const TuneOptions& options) {
  const PowerCap range = leased_range(context);
  const int top_watts = baseline_watts(context, recorder.gpus());
  const SearchLimits limits{range.floor_watts.value_or(top_watts), top_watts, options.max_slowdown};
  if (limits.floor_watts >= top_watts && !range.temporary) {
    context.warn(fmt::format("There is nothing to tune: the cap is {} W already, the lowest there is.", top_watts));
    return {.max_slowdown = options.max_slowdown, .baseline_watts = top_watts};
  }
  if (range.default_watts > top_watts && !range.temporary) {
    context.warn(
        fmt::format("Tuning starts from the card's own cap of {} W; the job may be faster at the default {} W.",
                    top_watts, *range.default_watts));
  }
  return Tuner(context, recorder, job, options, limits).run();
}

}  // namespace gpuwatt::measure
