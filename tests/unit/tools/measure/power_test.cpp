#include <gtest/gtest.h>

#include "tools/measure/benchmark.hpp"
#include "tools/measure/measurement.hpp"

namespace gpuwatt::measure {
namespace {

TEST(PowerLogTest, InterpolatesAtBothEnds) {
  PowerLog log;
  log.add({10, 5000});
  log.add({11, 5100});
  log.add({12, 5400});
  EXPECT_DOUBLE_EQ(log.energy(10.5, 11.25).joules, 50 + 75);
  EXPECT_DOUBLE_EQ(log.energy(0, 99).joules, 400);
  EXPECT_DOUBLE_EQ(log.energy(0, 99).seconds, 2);
}

TEST(PowerLogTest, ACounterThatMovesInStepsShowsNoMoreThanTheCardDrew) {
  PowerLog log;
  for (int n = 0; n <= 400; ++n) {
    const int steps = n * 5 / 2;  // Of 0.1 s, read each 0.25 s.
    log.add({.time = n * 0.25, .counter_joules = 30 * steps, .watts = 300});
  }
  for (int n = 0; n < 400; ++n) EXPECT_LE(log.energy(n * 0.25, (n + 1) * 0.25).joules, 75) << n;
  EXPECT_NEAR(log.energy(0, 100).joules, 30'000, 30);
}

TEST(PowerLogTest, ACounterOutweighsReadingsThatStayTooLow) {
  PowerLog log;
  for (int n = 0; n <= 100; ++n) log.add({.time = 1.0 * n, .counter_joules = 300 * n, .watts = 200});
  EXPECT_NEAR(log.energy(0, 100).joules, 30'000, 31);
}

TEST(PowerLogTest, AGapIsUnknownRatherThanZeroWatts) {
  PowerLog log;
  log.add({0, 0});
  log.add({4, 800});
  log.mark_gap();
  log.add({6, 800});
  log.add({7, 10});  // The daemon has restarted.
  log.add({10, 610});
  EXPECT_EQ(measure_intervals(std::vector<Interval>{{0, 10, 1}}, {&log}).power_watts, 200);
  EXPECT_FALSE(measure_intervals(std::vector<Interval>{{3, 8, 1}}, {&log}).power_watts);
}

TEST(PowerLogTest, ACardWithoutWattsGivesThroughputAlone) {
  PowerLog log;
  log.add({0});
  log.add({10});
  const auto measured = measure_intervals(std::vector<Interval>{{0, 10, 50}}, {&log});
  EXPECT_EQ(measured.throughput, 5);
  EXPECT_FALSE(measured.throughput_per_watt());
  EXPECT_FALSE(total_energy({&log}, 0, 10));
}

TEST(PowerLogTest, CardsThatRestOrHaveNoSensorAddNothing) {
  PowerLog early;
  PowerLog late;
  PowerLog without_sensor;
  for (double time = 0; time <= 10; ++time) {
    early.add({.time = time, .counter_joules = 300 * time, .resting = time > 5});
    late.add({.time = time, .counter_joules = 300 * time, .resting = time < 5});
    without_sensor.add({time});
  }
  EXPECT_EQ(mean_watts(std::vector<Interval>{{0, 10}}, {&early, &late, &without_sensor}), 300);
  EXPECT_EQ(total_energy({&early, &late, &without_sensor}, 0, 10)->joules, 3000);
}

TEST(PowerLogTest, PowerIsTakenOverTheSameIntervalsAsWork) {
  PowerLog log;
  for (const auto& [time, joules] : {std::pair{0., 0.}, {1., 300.}, {5., 380.}, {6., 680.}}) log.add({time, joules});
  const auto measured = measure_intervals(std::vector<Interval>{{0, 1, 9}, {5, 6, 11}}, {&log, &log});
  EXPECT_EQ(measured.power_watts, 600);
  EXPECT_DOUBLE_EQ(*measured.spread, 0.1);
}

TEST(PauseTest, ACheckpointIsLeftOutAndAnUnevenStepIsNot) {
  std::vector<Interval> intervals{{0, 0.1, 1}, {0.1, 0.2, 1}, {0.2, 1, 1}, {1, 11, 1}, {11, 16, 50}};
  EXPECT_EQ(remove_pauses(intervals), 10);
  EXPECT_EQ(intervals.size(), 4);
}

TEST(PowerLogTest, ALongJobKeepsItsEnergy) {
  PowerLog log;
  for (int second = 0; second <= 80'000; ++second) log.add({1.0 * second, 250.0 * second});
  EXPECT_DOUBLE_EQ(log.energy(0.5, 80'000).joules, 250 * 79'999.5);
  EXPECT_LT(log.between(0, 80'000).size(), 33'000);
}

TEST(PowerLogTest, SettlesOnceHeatAndPowerLevelOff) {
  PowerLog log;
  for (int second = 0; second <= 60; ++second) {
    const double time = second;
    log.add({.time = time, .watts = time < 45 ? 300 : 250, .celsius = 90 - 30 * std::exp(-time / 6)});
  }
  EXPECT_FALSE(has_settled(log, 0, 10));
  EXPECT_TRUE(has_settled(log, 20, 30));
  EXPECT_FALSE(has_settled(log, 40, 50));
}

}  // namespace
}  // namespace gpuwatt::measure
