#include "tools/measure/verification.hpp"

#include <fmt/format.h>

#include <cmath>

#include "client/gpus.hpp"
#include "protocol/curves.hpp"
#include "tools/measure/measurement.hpp"

namespace gpuwatt::measure {
namespace {

constexpr double kLoweredShareOfDraw = 0.7;
/// A card that obeys its cap draws within these shares of it. The firmware regulates by sensors of its own.
constexpr double kMinShareOfCap = 0.75;
constexpr double kMaxShareOfCap = 1.05;
/// A cap shows its effect only if the card drew at least this share of it before.
constexpr double kMinShareBeforeCap = 1.08;
/// A card that its clock limit holds back runs within these shares of it.
constexpr double kMinShareOfLimit = 0.95;
constexpr double kMaxShareOfLimit = 1.025;
constexpr const char* kClockStep = "clock_limit";
constexpr double kMinSamplesPerPhase = 6;
constexpr double kGeneratorStartSeconds = 600;
constexpr double kRestoreSeconds = 15;

/// Means over a span in which the card had settled.
struct Phase {
  std::optional<double> watts;
  std::optional<double> busy_percent;
  std::optional<double> mhz;
  std::optional<CurvePoint> point;  ///< Empty unless work was counted under a known cap.
};

class Verifier {
 public:
  Verifier(Context& context, GpuStatus gpu, double seconds, ProgressDisplay& display)
      : context_(context),
        gpu_(std::move(gpu)),
        phase_seconds_(std::max(seconds / 2, kMinSamplesPerPhase * context.daemon.interval_seconds)),
        display_(display) {}

  std::vector<VerificationStep> run(const GeneratorOptions& generator) {
    display_.begin("loading " + gpu_label(gpu_), 0, 0.5);
    const auto loaded = check_load(generator);
    check_power(loaded);
    if (context_.client && loaded.mhz && !power_cap().takes_less) check_fixed_ceiling(*loaded.mhz);
    check_cap(loaded);
    return std::move(steps_);
  }

  const MemoryVerdict& memory_activity() const { return memory_activity_; }

 private:
  void add(const char* step, StepVerdict verdict, std::string text) {
    steps_.push_back({step, verdict, std::move(text)});
  }
  void judge(const char* step, bool passed, std::string text) {
    add(step, passed ? StepVerdict::passed : StepVerdict::failed, std::move(text));
  }

  PowerCap power_cap() const { return context_.meter->gpu(gpu_.id).power_cap; }

  /// Waits until `done`, or for `seconds`. Fails on a signal, and when the load or the lease does.
  Status wait(double seconds, std::string_view activity, const std::function<bool()>& done = {}) {
    for (const double start = steady_seconds(); steady_seconds() < start + seconds && !(done && done());) {
      display_.show((steady_seconds() - start) / seconds, activity,
                    context_.meter->log(gpu_.id).latest().value_or(PowerReading()));
      std::this_thread::sleep_for(50ms);
      if (context_.signals.received() != 0) return Error{Fault::system, "interrupted"};
      if (auto failure = workload_ ? workload_->failure() : std::nullopt) return Error{Fault::system, *failure};
      if (auto failure = context_.lease_failure()) return Error{Fault::conflict, *failure};
    }
    return {};
  }

  /// The first half is left out, since the power reading trails a change.
  Result<Phase> measure_phase() {
    if (const auto waited = wait(phase_seconds_, "measuring"); !waited) return waited.error();
    const PowerLog& log = context_.meter->log(gpu_.id);
    const double now = steady_seconds();
    const double from = now - phase_seconds_ / 2;
    Phase phase{log.mean(&PowerReading::watts, from, now), log.mean(&PowerReading::busy_percent, from, now),
                log.mean(&PowerReading::core_clock_mhz, from, now)};
    const auto bar = workload_ ? workload_->progress().main_bar() : std::nullopt;
    const auto intervals = bar ? workload_->progress().intervals(*bar, from, now) : std::vector<Interval>();
    const auto work = intervals.empty() ? Measurement() : measure_intervals(intervals, {&log});
    if (const auto cap_watts = power_cap().watts; cap_watts && work.spread && work.throughput > 0) {
      phase.point = {*cap_watts,
                     work.throughput,
                     *work.spread,
                     phase.watts,
                     log.mean(&PowerReading::memory_busy_percent, from, now),
                     phase.mhz};
    }
    return phase;
  }

  Status start_load(const GeneratorOptions& generator) {
    auto started = start_generator(generator, gpu_, *context_.meter);
    if (!started) return started.error();
    workload_ = *std::move(started);
    const auto working = [&] { return workload_->progress().main_bar() && workload_->checked_until() > 0; };
    auto waited = wait(kGeneratorStartSeconds, "starting", working);
    if (waited && !working()) return Error{Fault::system, "the generator did no work"};
    return waited;
  }

  Phase check_load(const GeneratorOptions& generator) {
    const auto started = start_load(generator);
    // Without a runtime, work that the card is already doing serves as the load.
    const bool borrowed = !started && !workload_ && gpu_.sample.busy_percent >= kMinBusyPercent;
    const auto phase = started || borrowed ? measure_phase() : started.error();
    if (!phase) {
      judge("load", false, phase.error().message());
      workload_.reset();
    } else if (borrowed) {
      add("load", StepVerdict::skipped, "the card's own work is the load: " + started.error().message());
    } else if (phase->busy_percent.value_or(100) < kMinBusyPercent) {
      judge("load", false, "the generator ran, but this card stayed idle");
    } else {
      judge("load", true,
            gpu_.simulated ? "the simulated card ran its own job"
                           : fmt::format("the {} workload ran, and its results were right", workload_->name));
    }
    return phase ? *phase : Phase();
  }

  void check_power(const Phase& loaded) {
    const auto cap_watts = power_cap().watts;
    if (steps_.back().verdict == StepVerdict::failed) return add("power", StepVerdict::skipped, "there was no load");
    if (!loaded.watts) {
      const Reason advice = context_.meter->gpu(gpu_.id).power_advice;
      return judge(
          "power", false,
          "the card gives no watts" + (advice.empty() ? "; `gpuwatt doctor` may say why" : ". " + advice.sentence()));
    }
    judge("power", !cap_watts || *loaded.watts <= *cap_watts * kMaxShareOfCap,
          fmt::format("the card drew {:.0f} W{}", *loaded.watts,
                      cap_watts ? fmt::format(" at a cap of {} W", *cap_watts) : ""));
  }

  /// Empty if the cap can be lowered.
  std::string why_not_lower(const PowerCap& cap) const {
    if (!context_.client) return "no daemon is running, and only the daemon sets caps";
    if (context_.daemon.read_only) return "the daemon is read-only";
    if (!cap.settable) return cap.reason.sentence();
    if (!cap.watts || !cap.floor_watts) return "the card's cap or its range is unknown";
    if (*cap.watts <= *cap.floor_watts) return fmt::format("the cap is already at its floor, {} W", *cap.floor_watts);
    return {};
  }

  void leave_cap(StepVerdict verdict, const std::string& why) {
    add("lower_cap", verdict, why);
    for (const char* step : {"power_follows", "restore_cap"})
      add(step, StepVerdict::skipped, "the cap was not lowered");
  }

  void check_cap(const Phase& loaded) {
    const auto loaded_watts = loaded.watts;
    const PowerCap before = power_cap();
    const auto why = why_not_lower(before);
    if (loaded_watts && before.takes_less && before.watts && before.watts <= before.floor_watts) {
      for (const char* step : {"lower_cap", "power_follows"}) add(step, StepVerdict::skipped, why);
      check_target_under_floor(before, *loaded_watts);
      if (context_.leases.empty()) return add("restore_cap", StepVerdict::skipped, "the cap was not lowered");
      return check_restored(before);
    }
    if (!why.empty()) return leave_cap(StepVerdict::skipped, why);
    if (!loaded_watts) return leave_cap(StepVerdict::skipped, "there is no power reading under load to compare with");
    const int watts = std::clamp(static_cast<int>(std::lround(*loaded_watts * kLoweredShareOfDraw)),
                                 *before.floor_watts, *before.watts - 1);
    display_.begin(fmt::format("lowering the cap to {} W", watts), 0.5, 1);
    if (const auto held = context_.hold_cap(gpu_, watts, "gpuwatt doctor"); !held) {
      const bool forbidden = held.error().fault == Fault::read_only || held.error().fault == Fault::leased;
      return leave_cap(forbidden ? StepVerdict::skipped : StepVerdict::failed, held.error().message());
    }
    const auto lowered = measure_phase();
    const auto read_back = power_cap().watts;
    judge("lower_cap", read_back && *read_back <= watts,
          fmt::format("{} W was set in place of {} W, and {}", watts, *before.watts, reads_back(read_back)));
    check_power_follows(*loaded_watts, watts, lowered);
    memory_activity_ = record_memory_activity(loaded.point, lowered ? lowered->point : std::nullopt);
    if (before.takes_less && lowered) check_target_under_floor(before, *loaded_watts);
    check_restored(before);
  }

  static std::string reads_back(std::optional<int> watts) {
    return watts ? fmt::format("{} W reads back", *watts) : "the cap cannot be read back";
  }

  void check_power_follows(double watts_before, int cap_watts, const Result<Phase>& lowered) {
    constexpr const char* kStep = "power_follows";
    if (!lowered) return judge(kStep, false, lowered.error().message());
    if (!lowered->watts) return judge(kStep, false, "the card stopped giving watts");
    const double watts = *lowered->watts;
    const auto seen =
        fmt::format("power went from {:.0f} W to {:.0f} W at a cap of {} W", watts_before, watts, cap_watts);
    if (watts > cap_watts * kMaxShareOfCap) return judge(kStep, false, seen + ": the card ignores its cap");
    if (watts_before < cap_watts * kMinShareBeforeCap || watts < cap_watts * kMinShareOfCap) {
      return add(kStep, StepVerdict::skipped, seen + ", which proves nothing: the load was too light");
    }
    judge(kStep, true, seen);
  }

  /// The daemon judges the two points, as it does a sweep's.
  MemoryVerdict record_memory_activity(const std::optional<CurvePoint>& top,
                                       const std::optional<CurvePoint>& low) const {
    if (!top || !low) return {.text = "no work was counted"};
    if (!top->memory_busy_percent || !low->memory_busy_percent) return {.text = "the card has no such sensor"};
    const auto seen =
        fmt::format("it went from {:.0f} % to {:.0f} % as the work's speed changed by {:+.1f} %",
                    *top->memory_busy_percent, *low->memory_busy_percent, 100 * (low->speed / top->speed - 1));
    const auto asked = std::chrono::floor<std::chrono::seconds>(Instant::now().wall);
    const auto list =
        context_.client->post<CurveList>("/curves", CurveRequest{gpu_.id, {}, CurveSource::verify, {*top, *low}});
    if (!list) return {.text = fmt::format("{}, but that was not recorded: {}", seen, list.error().message())};
    if (list->memory_checks.empty() || list->memory_checks.back().time < asked)
      return {.text = seen + ", which proves nothing; a longer --duration may"};
    const bool follows = list->memory_checks.back().follows;
    return {follows, fmt::format("{}, so the tune policy will {} on this model of card", seen,
                                 follows ? "use it" : "use the clock instead")};
  }

  std::string clock_warning() const {
    const auto clock = context_.client->clock_limit(gpu_.id);
    return clock ? clock->warning.sentence() : clock.error().message();
  }

  void check_target_under_floor(const PowerCap& before, double loaded_watts) {
    constexpr double kShareOfDraw = 0.85;
    constexpr double kSearchSeconds = 90;
    const int floor_watts = *before.floor_watts;
    int watts = static_cast<int>(std::min<double>(floor_watts, loaded_watts) * kShareOfDraw);
    if (before.target_watts && *before.target_watts < floor_watts) watts = *before.target_watts;
    display_.begin(fmt::format("limiting the clock for {} W (experimental)", watts), 0.5, 1);
    const auto set =
        context_.leases.empty() ? context_.hold_cap(gpu_, watts, "gpuwatt doctor") : context_.set_caps(watts);
    if (!set) {
      const bool failed = set.error().fault == Fault::driver;
      return add(kClockStep, failed ? StepVerdict::failed : StepVerdict::skipped, set.error().message());
    }
    const auto found = [&] {
      const PowerCap cap = power_cap();
      const bool settled = cap.clock_limit && cap.clock_limit->settled && cap.clock_limit->mean_watts;
      return cap.target_watts && *cap.target_watts <= watts &&
             (settled || (!cap.warning.empty() && !clock_warning().empty()));
    };
    const auto waited = wait(kSearchSeconds, "searching", found);
    const auto phase = waited ? measure_phase() : waited.error();
    const PowerCap cap = power_cap();
    if (!cap.clock_limit || !cap.clock_limit->mean_watts) {
      const std::string why = clock_warning();
      return judge(kClockStep, false, why.empty() ? "no limit was measured under load" : why);
    }
    // The step to the game clock promises no wattage.
    const bool loop = cap.clock_limit->method == ClockMethod::overdrive;
    judge_clock(cap.clock_limit->mhz, phase, loop ? std::optional(watts) : std::nullopt);
  }

  /// For a card in `clock_limits` that takes no wattage. The ceiling is temporary, in case the command is killed.
  void check_fixed_ceiling(double loaded_mhz) {
    constexpr double kShareOfClock = 0.8;
    const Client& client = *context_.client;
    const auto clock = client.clock_limit(gpu_.id);
    if (!clock || !clock->min_mhz || context_.daemon.read_only) return;
    if (!clock->settable) return add(kClockStep, StepVerdict::skipped, clock->reason.sentence());
    if (clock->mhz) return judge_clock(*clock->mhz, measure_phase());
    const int mhz = std::max(static_cast<int>(loaded_mhz * kShareOfClock), *clock->min_mhz);
    display_.begin(fmt::format("limiting the clock to {} MHz (experimental)", mhz), 0.5, 0.5);
    const auto span = std::chrono::ceil<std::chrono::seconds>(from_seconds(phase_seconds_ + kRestoreSeconds));
    if (const auto set = client.set_clock_limit(gpu_.id, ClockRequest{mhz, Duration(span)}); !set) {
      const bool failed = set.error().fault == Fault::driver;
      return add(kClockStep, failed ? StepVerdict::failed : StepVerdict::skipped, set.error().message());
    }
    const auto phase = measure_phase();
    const auto lifted = client.set_clock_limit(gpu_.id, std::nullopt);
    judge_clock(mhz, lifted ? phase : lifted.error());
  }

  void judge_clock(int limit_mhz, const Result<Phase>& phase, std::optional<int> target_watts = {}) {
    if (!phase) return judge(kClockStep, false, phase.error().message());
    if (!phase->mhz || !phase->watts) return judge(kClockStep, false, "the card stopped giving its clock or watts");
    const double watts = *phase->watts;
    const auto seen =
        fmt::format("under a limit of {} MHz (experimental), the card ran at {:.0f} MHz and drew {:.0f} W", limit_mhz,
                    *phase->mhz, watts);
    if (*phase->mhz > limit_mhz * kMaxShareOfLimit) return judge(kClockStep, false, seen + ": it ignores the limit");
    if (target_watts && watts > *target_watts * kMaxShareOfCap)
      return judge(kClockStep, false, fmt::format("{}, over the target of {} W", seen, *target_watts));
    if (*phase->mhz < limit_mhz * kMinShareOfLimit || watts < target_watts.value_or(0) * kMinShareOfCap)
      return add(kClockStep, StepVerdict::skipped, seen + ", which proves nothing: the load was too light");
    judge(kClockStep, true, seen);
  }

  void check_restored(const PowerCap& before) {
    context_.leases.clear();
    workload_.reset();
    // A policy may have moved the target meanwhile.
    const auto restored = [&] {
      const PowerCap cap = power_cap();
      return cap.source.kind != CapSource::Kind::lease && (before.clock_limit || !cap.clock_limit) &&
             cap.watts == std::max(cap.target_watts.value_or(*before.watts), cap.takes_less ? *cap.floor_watts : 0);
    };
    static_cast<void>(wait(kRestoreSeconds + phase_seconds_, "restoring", restored));
    judge("restore_cap", restored(), "the lease was ended, and " + reads_back(power_cap().watts));
  }

  Context& context_;
  const GpuStatus gpu_;
  const double phase_seconds_;
  ProgressDisplay& display_;
  std::unique_ptr<Workload> workload_;
  std::vector<VerificationStep> steps_;
  MemoryVerdict memory_activity_;
};

}  // namespace

Verification verify_card(Context& context, const GpuStatus& gpu, const GeneratorOptions& generator, double seconds,
                         ProgressDisplay& display) {
  Verifier verifier(context, gpu, seconds, display);
  auto steps = verifier.run(generator);
  const auto none = [&](StepVerdict verdict) {
    return std::ranges::count(steps, verdict, &VerificationStep::verdict) == 0;
  };
  return {gpu.id,
          gpu.name,
          gpu.driver_version,
          gpu.simulated,
          none(StepVerdict::failed),
          none(StepVerdict::skipped),
          std::move(steps),
          verifier.memory_activity()};
}

}  // namespace gpuwatt::measure
