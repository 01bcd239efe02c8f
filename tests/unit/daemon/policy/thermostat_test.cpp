#include "daemon/policy/thermostat.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

namespace gpuwatt {
namespace {

struct Cooler {
  double room_celsius, celsius_per_watt;
  int floor_watts, top_watts;
  double target_celsius;
};

constexpr Cooler kR9700Cooler{25, 70.0 / 300, 210, 300, 80};

/// A first-order card under a thermostat, with a noisy sensor that gives whole degrees.
struct HeatedCard {
  HeatedCard(const Cooler& its_cooler, double its_lag_seconds, bool hot, unsigned seed = 1)
      : cooler(its_cooler), lag_seconds(its_lag_seconds), random(seed) {
    celsius = cooler.room_celsius + cooler.celsius_per_watt * (hot ? cooler.top_watts : 15);
  }

  /// Gives the furthest that the temperature was from the target.
  double run(double seconds) {
    double worst = 0;
    for (const Duration end = now + from_seconds(seconds); now < end; now += interval) {
      const double watts = std::min<double>(cap_watts, demand_watts);
      const double sensed = std::round(celsius + std::normal_distribution(0.0, 0.5)(random));
      thermostat.observe({now, sensor_works ? std::optional(sensed) : std::nullopt, watts, cooler.target_celsius,
                          cap_watts, cooler.floor_watts, cooler.top_watts});
      const int ceiling = thermostat.ceiling_watts().value_or(cooler.top_watts);
      if (std::exchange(cap_watts, ceiling) != ceiling) writes.push_back(now);
      const double settled = cooler.room_celsius + cooler.celsius_per_watt * std::min<double>(cap_watts, demand_watts);
      celsius += (settled - celsius) * (1 - std::exp(-to_seconds(interval) / lag_seconds));
      worst = std::max(worst, std::abs(celsius - cooler.target_celsius));
    }
    return worst;
  }

  Cooler cooler;
  double lag_seconds;
  std::mt19937 random;
  double celsius = 0;
  double demand_watts = 1000;
  bool sensor_works = true;
  int cap_watts = cooler.top_watts;
  Duration interval = 1s;
  Duration now{};
  std::vector<Duration> writes;
  Thermostat thermostat;
};

void expect_to_hold(HeatedCard card) {
  const double settling_seconds = std::max(45.0, 5 * card.lag_seconds);
  card.run(settling_seconds);
  card.writes.clear();
  EXPECT_LE(card.run(300), 2);
  for (std::size_t i = 6; i < card.writes.size(); ++i) EXPECT_GT(card.writes[i] - card.writes[i - 6], 1min);
  card.cooler.room_celsius += 4;
  card.run(settling_seconds);
  EXPECT_LE(card.run(120), 2);
}

TEST(Thermostat, HoldsQuickAndSlowCardsWithinTwoDegrees) {
  unsigned seed = 0;
  for (const Cooler& cooler : {kR9700Cooler, Cooler{32, 0.2, 110, 330, 70}, Cooler{18, 0.32, 110, 245, 75}}) {
    for (const double lag_seconds : {3, 4, 6, 9, 15, 30, 60, 90, 120}) {
      for (int round = 0; round < 12; ++round) {
        HeatedCard card(cooler, lag_seconds, round % 2 == 0, ++seed);
        if (round >= 10) card.interval = 250ms;
        SCOPED_TRACE(testing::Message() << "lag " << lag_seconds << " s, seed " << seed);
        expect_to_hold(card);
      }
    }
  }
}

TEST(Thermostat, CoolsACardThatDrawsLessThanItsCap) {
  HeatedCard card({25, 0.25, 100, 400, 70}, 6, false);
  card.demand_watts = 220;
  card.run(45);
  EXPECT_LE(card.run(120), 2);
}

TEST(Thermostat, LetsGoOfACardThatCoolsDown) {
  HeatedCard card(kR9700Cooler, 6, true);
  card.run(60);
  card.demand_watts = 15;
  card.run(30);
  EXPECT_EQ(card.thermostat.ceiling_watts(), std::nullopt);
}

TEST(Thermostat, HardlyOvershootsWhenTheHeatReturns) {
  for (int pause_seconds = 30; pause_seconds <= 41; ++pause_seconds) {
    HeatedCard card(kR9700Cooler, 6, true);
    card.run(90);
    card.demand_watts = 200;
    card.run(pause_seconds);
    card.demand_watts = 1000;
    double hottest_celsius = 0;
    for (int second = 0; second < 60; ++second) {
      card.run(1);
      hottest_celsius = std::max(hottest_celsius, card.celsius);
    }
    EXPECT_LT(hottest_celsius, 85) << pause_seconds;
  }
}

TEST(Thermostat, AFailedSensorLowersTheCapAndNeverRaisesIt) {
  HeatedCard card(kR9700Cooler, 6, true);
  card.run(60);
  card.sensor_works = false;
  for (int second = 0; second < 30; ++second) {
    const int before = card.cap_watts;
    card.run(1);
    EXPECT_LE(card.cap_watts, before);
  }
  EXPECT_EQ(card.cap_watts, 210);
  card.sensor_works = true;
  card.run(60);
  EXPECT_LE(card.run(60), 2);
}

TEST(Thermostat, TakesOverAWarmCardWithoutABump) {
  HeatedCard card(kR9700Cooler, 6, true);
  card.run(90);
  card.thermostat = {};
  EXPECT_LE(card.run(60), 2);
}

TEST(Thermostat, SaysWhenTheFloorIsTooHot) {
  HeatedCard card({25, 70.0 / 300, 210, 300, 60}, 6, true);
  card.run(60);
  EXPECT_EQ(card.cap_watts, 210);
  EXPECT_TRUE(card.thermostat.out_of_reach());
}

}  // namespace
}  // namespace gpuwatt
