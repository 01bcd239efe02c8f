#include "collectors/energy_trace.hpp"

#include <gtest/gtest.h>

#include <cmath>

namespace gpuwatt {
namespace {

Reading drawing(double watts, std::optional<double> busy_percent = std::nullopt) {
  return {.sample = {.busy_percent = busy_percent, .power_watts = watts}};
}

TEST(EnergyTrace, WindowsBetweenReadingsAddUp) {
  EnergyTrace trace({}, 1s);
  for (Duration time = 0s; time <= 4s; time += 20ms) trace.add(time, drawing(time < 2s ? 100 : 300));
  const EnergyTotals whole = trace.between(1.005, 3.005);
  EXPECT_NEAR(whole.joules, 401 + 2, 1e-6);  // The step counts from halfway between two readings.
  EXPECT_NEAR(whole.metered_seconds, 2, 1e-9);
  EXPECT_EQ(whole.coarse_seconds, 0);
  EXPECT_NEAR(trace.between(1.005, 1.991).joules + trace.between(1.991, 3.005).joules, whole.joules, 1e-9);
}

TEST(EnergyTrace, TheFilterOfANavi2xIsUndone) {
  const auto step_up_joules = [](const char* architecture) {
    EnergyTrace trace({.architecture = architecture}, 1s);
    for (Duration time = 0s; time <= 2s; time += 20ms) {
      trace.add(time, drawing(300 - 285 * std::exp(-to_seconds(time) / 0.1)));
    }
    return trace.between(0, 2).joules;
  };
  EXPECT_NEAR(step_up_joules("gfx1030"), 600, 0.5);
  EXPECT_NEAR(step_up_joules("gfx1201"), 600 - 28.5, 0.5);
}

TEST(EnergyTrace, ACounterIsPreferredAndItsStepsAreSpread) {
  EnergyTrace trace({}, 1s);
  for (Duration time = 0s; time <= 1s; time += 20ms) {
    const auto steps = time / 100ms;
    trace.add(time, {.sample = {.power_watts = 70, .card_energy_joules = 60 * static_cast<double>(steps)}});
  }
  EXPECT_NEAR(trace.between(0.23, 0.28).joules, 30, 1e-6);
}

TEST(EnergyTrace, WhatWasNotReadIsNotMetered) {
  EnergyTrace trace({}, 1s);
  for (const Duration time : {10s, 11s, 20s, 21s}) trace.add(time, drawing(100));
  trace.add(22s, {.state = GpuState::unresponsive});
  trace.add(23s, drawing(100));
  const EnergyTotals totals = trace.between(0, 100);
  EXPECT_EQ(totals.joules, 200);
  EXPECT_EQ(totals.metered_seconds, 2);
  EXPECT_EQ(totals.coarse_seconds, 2);
  EXPECT_EQ(totals.resting_seconds, 0);
  EXPECT_EQ(trace.settled_until(24s), 23);
  EXPECT_EQ(trace.settled_until(40s), std::nullopt);
}

TEST(EnergyTrace, AnIdleSpellIsInDoubtOnlyIfItEndsInWork) {
  const auto doubtful_seconds = [](const Reading& last) {
    EnergyTrace trace({}, 1s);
    trace.add(0s, drawing(15));
    for (const Duration time : {1s, 2s}) trace.add(time, {.state = GpuState::idle});
    trace.add(3s, last);
    EXPECT_EQ(trace.between(0, 3).resting_seconds, 3);
    return trace.between(0, 3).doubtful_seconds;
  };
  EXPECT_EQ(doubtful_seconds({.state = GpuState::asleep}), 0);
  EXPECT_EQ(doubtful_seconds(drawing(15, 0)), 0);
  EXPECT_EQ(doubtful_seconds(drawing(300, 100)), 3);
}

TEST(EnergyTrace, OnlyTheLastMinutesAreKept) {
  EnergyTrace trace({}, 1s);
  for (Duration time = 0s; time <= 1h; time += 1s) trace.add(time, drawing(100));
  EXPECT_NEAR(trace.between(0, 3600).metered_seconds, to_seconds(EnergyTrace::kKept), 1);
}

}  // namespace
}  // namespace gpuwatt
