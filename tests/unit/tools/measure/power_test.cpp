#include <gtest/gtest.h>

#include "tools/measure/benchmark.hpp"
#include "tools/measure/measurement.hpp"

namespace gpuwatt::measure {
namespace {

void meter(PowerLog& log, double time, double joules) {
  log.add_energy(time, {joules, time - log.metered_until().value_or(0)});
}

TEST(PowerLogTest, InterpolatesAtBothEnds) {
  PowerLog log;
  meter(log, 10, 5000);
  meter(log, 11, 100);
  meter(log, 12, 300);
  EXPECT_DOUBLE_EQ(log.energy(10.5, 11.25).joules, 50 + 75);
  EXPECT_DOUBLE_EQ(log.energy(0, 99).joules, 400);
  EXPECT_DOUBLE_EQ(log.energy(0, 99).metered_seconds, 2);
}

TEST(PowerLogTest, AGapIsUnknownRatherThanZeroWatts) {
  PowerLog log;
  meter(log, 0, 0);
  meter(log, 4, 800);
  log.add_energy(7, {});  // The daemon has restarted.
  meter(log, 10, 600);
  EXPECT_EQ(measure_intervals(std::vector<Interval>{{0, 10, 1}}, {&log}).power_watts, 200);
  EXPECT_FALSE(measure_intervals(std::vector<Interval>{{3, 8, 1}}, {&log}).power_watts);
}

TEST(PowerLogTest, ACardWithoutWattsGivesThroughputAlone) {
  PowerLog log;
  log.add_energy(0, {});
  log.add_energy(10, {});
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
    const EnergyTotals working{300, 1};
    const EnergyTotals resting{.resting_seconds = 1};
    early.add_energy(time, time > 5 ? resting : working);
    late.add_energy(time, time > 5 ? working : resting);
    without_sensor.add_energy(time, {});
  }
  EXPECT_EQ(mean_watts(std::vector<Interval>{{0, 10}}, {&early, &late, &without_sensor}), 300);
  EXPECT_EQ(total_energy({&early, &late, &without_sensor}, 0, 10)->joules, 3000);
}

TEST(PowerLogTest, PowerIsTakenOverTheSameIntervalsAsWork) {
  PowerLog log;
  for (const auto& [time, joules] : {std::pair{0., 0.}, {1., 300.}, {5., 80.}, {6., 300.}}) meter(log, time, joules);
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
  for (int second = 0; second <= 80'000; ++second) {
    log.add({1.0 * second});
    meter(log, second, 250);
  }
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
