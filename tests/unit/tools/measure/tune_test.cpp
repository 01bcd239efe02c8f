#include <gmock/gmock.h>

#include <cmath>
#include <functional>
#include <random>

#include "common/tuning/search.hpp"
#include "tools/measure/measurement.hpp"

namespace gpuwatt::measure {
namespace {

using Action = SearchStep::Action;

struct ModelJob {
  std::function<double(double watts)> speed;
  double draw_watts = 300;
  int floor_watts = 210;
  double step_noise = 0.02;
};

/// That of tests/fakes/fake_amdgpu/physics.py.
double driver_model_speed(double watts) {
  return std::pow(watts / 210, std::log(1.11) / std::log(300.0 / 210));
}

/// Twenty steps, as with steps of a second and the default --measure.
Trial trial_at(int watts, const ModelJob& job, std::mt19937& random) {
  std::normal_distribution<double> noise(1, job.step_noise);
  std::vector<Interval> steps;
  for (double time = 0; steps.size() < 20; time = steps.back().to)
    steps.push_back({time, time + noise(random) / job.speed(watts), 1});
  const auto measured = measure_intervals(steps, {});
  return {watts, measured.throughput, *measured.spread, std::min<double>(watts, job.draw_watts)};
}

struct SearchEnd {
  double slowdown;
  std::size_t measurements;
};

SearchEnd tune(const ModelJob& job, double max_slowdown, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<Trial> trials;
  for (std::size_t measurements = 0;;) {
    const auto step = next_step(trials, {job.floor_watts, 300, max_slowdown});
    if (step.action == Action::hold) return {1 - job.speed(step.cap_watts) / job.speed(300), measurements};
    if (step.action == Action::restart) {
      trials.clear();
      continue;
    }
    trials.push_back(trial_at(step.cap_watts, job, random));
    ++measurements;
  }
}

int seeds_within_a_point(const ModelJob& job, double max_slowdown) {
  const char* asked = std::getenv("TUNE_SEEDS");
  const unsigned seeds = asked != nullptr ? std::stoul(asked) : 20;
  unsigned hits = 0;
  for (unsigned seed = 1; seed <= seeds; ++seed) {
    const auto outcome = tune(job, max_slowdown, seed);
    hits += std::abs(outcome.slowdown - max_slowdown) <= 0.01 && outcome.measurements <= 6 ? 1 : 0;
  }
  std::cout << hits << " of " << seeds << " seeds\n";
  return static_cast<int>(20 * hits / seeds);
}

TEST(TuneTest, LandsWithinAPointOnTheDriverModelsCurve) {
  EXPECT_GE(seeds_within_a_point({driver_model_speed}, 0.05), 19);
}

TEST(TuneTest, FindsTheKneeOfAJobThatDrawsUnderItsCap) {
  const auto speed = [](double watts) { return std::sqrt(std::min(watts, 170.0)); };
  EXPECT_GE(seeds_within_a_point({speed, 170, 90}, 0.05), 18);
}

TEST(TuneTest, FollowsACurveThatSteepens) {
  const auto speed = [](double watts) { return 1 - std::pow(1 - watts / 300, 3); };
  EXPECT_GE(seeds_within_a_point({speed, 300, 90}, 0.05), 18);
}

TEST(TuneTest, StopsEarlyWhereTheFloorIsWithinTheLimit) {
  const auto outcome = tune({driver_model_speed}, 0.2, 1);
  EXPECT_NEAR(outcome.slowdown, 0.099, 0.001);
  EXPECT_EQ(outcome.measurements, 3);
}

TEST(TuneTest, ErrsTowardsSpeedWhenTheStepsAreVeryUneven) {
  int too_slow = 0;
  for (unsigned seed = 1; seed <= 20; ++seed) {
    too_slow += tune({driver_model_speed, 300, 210, 0.2}, 0.05, seed).slowdown > 0.06 ? 1 : 0;
  }
  EXPECT_LE(too_slow, 1);
}

TEST(TuneTest, StartsAgainIfTheJobChangedMeanwhile) {
  const std::vector<Trial> trials{{300, 10}, {250, 9.5}, {250, 8}, {280, 8.2}, {290, 8.3}, {300, 8.4}};
  EXPECT_EQ(next_step(trials, {210, 300, 0.05}).action, Action::restart);
}

TEST(TuneTest, OnlyALastingChangeIsAShift) {
  const Trial usual{250, 10, 0.003, 250};
  const Trial slow{250, 9, 0.003, 250};
  const Trial light{250, 10, 0.003, 200};
  EXPECT_FALSE(has_shifted(std::vector{slow, usual, slow}, usual));
  EXPECT_FALSE(has_shifted(std::vector{slow, slow}, usual));
  EXPECT_TRUE(has_shifted(std::vector{slow, slow, slow}, usual));
  EXPECT_TRUE(has_shifted(std::vector{light, light, light}, usual));
}

}  // namespace
}  // namespace gpuwatt::measure
