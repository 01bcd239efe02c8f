// The estimators on a real card's readings, and the tuner on real curves.
//
// h200-speed.csv is NVML at 10 Hz on an H200. Eight jobs each ran on zeros, on sparse operands and on random ones. More
// bits toggle, the card meets its cap and its clock falls, so the speed changes though no setting does.

#include <gmock/gmock.h>

#include <cstdlib>
#include <map>

#include "common/files.hpp"
#include "common/text.hpp"
#include "tests/unit/daemon/tuning/tuned_card.hpp"

namespace gpuwatt::tuning {
namespace {

std::vector<std::vector<std::string>> read_rows(const std::string& path) {
  std::vector<std::vector<std::string>> rows;
  const auto text = read_file(path);
  for (const auto line : split(text ? std::string_view(*text) : "", '\n')) {
    const auto cells = split(trim(line), ',');
    if (cells.size() > 1) rows.emplace_back(cells.begin(), cells.end());
  }
  if (!rows.empty()) rows.erase(rows.begin());
  return rows;
}

/// By phase, such as "matrix/zeros".
std::map<std::string, SpeedWindow> trace_windows() {
  std::map<std::string, SpeedMeter> meters;
  std::string steps;
  for (const auto& row : read_rows(SPEED_TRACE)) {
    const Duration time(std::stoll(row[0]));
    const bool begins = !meters.contains(row[1]);
    SpeedMeter& meter = meters[row[1]];
    // The job ran before its phase began, so the phase is not a burst with an edge to leave out.
    if (begins) {
      for (const Duration before : {900ms, 800ms, 100ms}) meter.add_sample(time - before, {}, true);
    }
    meter.add_sample(time,
                     {.busy_percent = std::stod(row[3]),
                      .memory_busy_percent = std::stod(row[4]),
                      .power_watts = std::stod(row[5]) / 1000,
                      .core_clock_mhz = std::stod(row[6])},
                     true);
    if (std::exchange(steps, row[2]) != row[2]) meter.add_steps({std::stod(steps), to_seconds(time)});
  }
  std::map<std::string, SpeedWindow> windows;
  for (const auto& [phase, meter] : meters) windows[phase] = meter.window();
  return windows;
}

struct TracedJob {
  std::string name;
  double steps, memory, clock;  ///< On random operands, as a share of the figure on zeros.
};

const std::vector<TracedJob> kTracedJobs{{"matrix", 0.856, 0.872, 0.846},   {"mixed", 0.831, 0.838, 0.801},
                                         {"llama-2b", 0.885, 0.862, 0.830}, {"llama-06", 0.936, 0.937, 0.905},
                                         {"vit-h", 0.877, 0.880, 0.868},    {"vit-l-infer", 0.855, 0.861, 0.849},
                                         {"vgg", 0.991, 1.007, 0.992},      {"convs", 0.834, 0.812, 0.796}};

TEST(SpeedTrace, EachSignalGivesWhatWasWorkedOutFromTheWholePhases) {
  auto windows = trace_windows();
  for (const TracedJob& job : kTracedJobs) {
    const SpeedWindow& fast = windows[job.name + "/zeros"];
    const SpeedWindow& slow = windows[job.name + "/random"];
    const auto share = [&](SpeedSignal signal) {
      return slow.by(signal).value().value / fast.by(signal).value().value;
    };
    std::cout << fmt::format("{}: {:.3f} {:.3f} {:.3f}\n", job.name, share(SpeedSignal::steps),
                             share(SpeedSignal::memory), share(SpeedSignal::clock));
    EXPECT_NEAR(share(SpeedSignal::steps), job.steps, 0.01) << job.name;
    // That phase began at rest, and the meter leaves the ramp out.
    const double tolerance = job.name == "llama-2b" ? 0.012 : 0.002;
    EXPECT_NEAR(share(SpeedSignal::memory), job.memory, tolerance) << job.name;
    EXPECT_NEAR(share(SpeedSignal::clock), job.clock, tolerance) << job.name;
    const auto follows =
        memory_follows(std::array{fast.point(700, SpeedSignal::steps), slow.point(600, SpeedSignal::steps)});
    EXPECT_NE(follows, false) << job.name;
  }
}

/// A job's speed and draw at several caps, as the authors of Zeus measured them.
struct RealCurve {
  std::map<double, std::pair<double, double>> points;

  std::pair<double, double> at(double watts) const {
    const auto high = std::next(points.upper_bound(watts - 0.5), watts <= points.begin()->first ? 1 : 0);
    const auto low = std::prev(high);
    const double place = (watts - low->first) / (high->first - low->first);
    return {std::lerp(low->second.first, high->second.first, place) / points.rbegin()->second.first,
            std::lerp(low->second.second, high->second.second, place)};
  }
  int top() const { return static_cast<int>(points.rbegin()->first); }
  double saving(int watts) const { return 1 - at(watts).second / at(watts).first / at(top()).second; }
  /// At the lowest cap down to which the job stays within the limit.
  double best_saving(double max_slowdown) const {
    int watts = top();
    while (watts > points.begin()->first && at(watts - 1).first >= 1 - max_slowdown) --watts;
    return saving(watts);
  }
};

/// Each point was measured once, so a curve on which a higher cap is over 2 % slower is left out.
std::vector<RealCurve> real_curves() {
  const char* folder = std::getenv("GPUWATT_REFERENCE");
  std::map<std::string, RealCurve> named;
  for (const std::string card : {"v100", "a40"}) {
    for (const auto& row : read_rows(fmt::format("{}/traces/zeus-{}.csv", folder ? folder : DEFAULT_REFERENCE, card)))
      named[card + row[0] + row[1] + row[2] + row[3]].points[std::stod(row[4])] = {1 / std::stod(row[5]),
                                                                                   std::stod(row[6])};
  }
  std::vector<RealCurve> curves;
  for (const auto& [name, curve] : named) {
    const auto slower = [](const auto& low, const auto& high) { return high.second.first < 0.98 * low.second.first; };
    if (curve.points.size() > 2 && std::ranges::adjacent_find(curve.points, slower) == curve.points.end())
      curves.push_back(curve);
  }
  return curves;
}

struct SignalCase {
  const char* name;
  SpeedSignal signal;
  bool memory_ignores_speed;
  double allowed_excess;
  double least_share_of_best;
};

class RealCurves : public testing::TestWithParam<SignalCase> {};

TEST_P(RealCurves, TheTunerStaysWithinTheLimitAndSavesNearlyTheBest) {
  const auto curves = real_curves();
  if (curves.empty()) GTEST_SKIP() << "no reference data (GPUWATT_REFERENCE)";
  const SignalCase& test = GetParam();
  // Each curve gets the noise of single readings and the bias of one of the traced jobs that the cap slowed.
  const std::vector<std::pair<double, double>> kNoises{{0.014, 0.013}, {0.009, 0.012}, {0.054, 0.023}, {0.035, 0.056},
                                                       {0.056, 0.025}, {0.021, 0.019}, {0.011, 0.514}, {0.014, 0.036}};
  std::size_t within = 0;
  double saved = 0;
  double best = 0;
  for (std::size_t index = 0; index < curves.size(); ++index) {
    const RealCurve& curve = curves[index];
    const TracedJob& traced = kTracedJobs[index % kTracedJobs.size()];
    const auto exponent = [&](double share) {
      return traced.steps > 0.99 ? 1 : std::log(share) / std::log(traced.steps);
    };
    TunedCard card(index);
    card.own_watts = card.cap_watts = curve.top();
    card.floor_watts = static_cast<int>(curve.points.begin()->first);
    card.program = {.speed = [&](double watts) { return curve.at(watts).first; },
                    .power = [&](double watts) { return curve.at(watts).second; },
                    .clock_exponent = exponent(traced.clock),
                    .memory_exponent = test.memory_ignores_speed ? 0 : exponent(traced.memory),
                    .clock_noise = kNoises[index % kNoises.size()].first,
                    .memory_noise = kNoises[index % kNoises.size()].second,
                    .reports_steps = test.signal == SpeedSignal::steps};
    if (test.signal == SpeedSignal::memory) card.trust_memory();
    if (test.memory_ignores_speed) {
      const auto point = [&](int watts) { return CurvePoint{watts, curve.at(watts).first, 0.003, {}, 40}; };
      card.curves.learn(make_curve(card.gpu, "", CurveSource::verify, SpeedSignal::steps, {},
                                   {point(card.own_watts), point(card.floor_watts)}));
    }
    if (!card.run_until(TuningPhase::holding, 1h)) card.cap_watts = card.own_watts;
    within += card.slowdown() <= card.goal.max_slowdown + test.allowed_excess ? 1 : 0;
    saved += curve.saving(card.cap_watts);
    best += curve.best_saving(card.goal.max_slowdown);
  }
  std::cout << fmt::format("{}: {} of {} within the limit; {:.1f} % of the best saving, which is {:.1f} %\n", test.name,
                           within, curves.size(), 100 * saved / best, 100 * best / static_cast<double>(curves.size()));
  EXPECT_GE(20 * within, 19 * curves.size());
  EXPECT_GE(saved / best, test.least_share_of_best);
}

INSTANTIATE_TEST_SUITE_P(Signals, RealCurves,
                         testing::Values(SignalCase{"steps", SpeedSignal::steps, false, 0.01, 0.95},
                                         SignalCase{"memory", SpeedSignal::memory, false, 0.02, 0.9},
                                         SignalCase{"clock", SpeedSignal::clock, false, 0.01, 0.75},
                                         SignalCase{"deaf_memory", SpeedSignal::clock, true, 0.01, 0.75}),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace gpuwatt::tuning
