#include "daemon/policy/clock_loop.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

namespace gpuwatt {
namespace {

/// MHz and watts at full load.
using PowerCurve = std::vector<std::pair<double, double>>;

// From one owner's RX 7900 XTX, as in tests/fakes/fake_amdgpu/models.py.
const PowerCurve kDecode{{500, 90}, {1200, 170}, {1800, 211}, {2000, 223}, {2200, 245}, {2343, 272}, {2735, 365}};
const PowerCurve kPrefill{{500, 70}, {1200, 125}, {1800, 164}, {2000, 180}, {2200, 208}, {2400, 241}, {2735, 334}};
const PowerCurve kSteep{{500, 40}, {1800, 150}, {2100, 200}, {2444, 293}, {2735, 400}};
const PowerCurve kLight{{500, 30}, {2735, 120}};

/// A card at its 261 W floor under a ClockLoop, with a power sensor that lags and has noise.
class LoopedCard {
 public:
  static constexpr int kTopMhz = 2735;

  explicit LoopedCard(unsigned seed, double noise = 0.012, Duration interval = 1s)
      : random_(seed), noise_(noise), interval_(interval) {
    loop.set_target(210);
  }

  int ceiling() const { return loop.ceiling_mhz().value_or(kTopMhz); }
  double watts() const { return watts_at(mhz()); }

  /// Returns the time after which the power stayed within 3 % of `target`.
  Duration run(Duration span, double target = 210) {
    Duration last_off{};
    for (Duration time = interval_; time <= span; time += interval_) {
      now_ += interval_;
      sensed_ = watts() + (sensed_ - watts()) * std::exp(-to_seconds(interval_) / 0.7);
      if (std::abs(watts() / target - 1) > 0.03) last_off = time;
      const int before = ceiling();
      std::normal_distribution<double> normal;
      loop.observe({now_, std::round(sensed_ * (1 + noise_ * normal(random_))), mhz() * (1 + 0.004 * normal(random_)),
                    500, kTopMhz});
      if (ceiling() != before) moves.push_back(now_);
    }
    return last_off;
  }

  Duration shortest_gap() const {
    Duration gap = Duration::max();
    for (std::size_t i = 1; i < moves.size(); ++i) gap = std::min(gap, moves[i] - moves[i - 1]);
    return gap;
  }

  ClockLoop loop;
  const PowerCurve* curve = &kDecode;
  int demand_mhz = kTopMhz;
  std::vector<Duration> moves;

 private:
  double watts_at(double clock) const {
    const auto high = std::find_if(curve->begin() + 1, curve->end() - 1, [&](auto at) { return clock <= at.first; });
    const auto low = high - 1;
    return std::lerp(low->second, high->second, (clock - low->first) / (high->first - low->first));
  }

  double mhz() const {
    double clock = std::min(ceiling(), demand_mhz);
    while (watts_at(clock) > 261) clock -= 10;
    return clock;
  }

  std::mt19937 random_;
  double noise_;
  Duration interval_;
  Duration now_{};
  double sensed_ = 261;
};

TEST(ClockLoop, SettlesInTimeAndThenRests) {
  const char* const wanted = std::getenv("GPUWATT_TEST_SEEDS");
  for (int seed = 0; seed < (wanted != nullptr ? std::stoi(wanted) : 25); ++seed) {
    SCOPED_TRACE(seed);
    LoopedCard card(seed);
    EXPECT_LE(card.run(60s), 45s);
    for (const PowerCurve* curve : {&kPrefill, &kDecode}) {
      card.curve = curve;
      EXPECT_LE(card.run(60s), 30s);
      EXPECT_GE(card.shortest_gap(), 5s);
      card.moves.clear();
      EXPECT_EQ(card.run(5min), 0s);
      EXPECT_GE(card.shortest_gap(), 1min);
      EXPECT_LE(card.watts(), 211);
    }
  }
}

TEST(ClockLoop, SettlesAtAnyIntervalAndOnASteepCurve) {
  for (const Duration interval : {Duration(100ms), Duration(1s), Duration(5s)}) {
    for (const PowerCurve* curve : {&kDecode, &kPrefill, &kSteep}) {
      LoopedCard card(1, 0.012, interval);
      card.curve = curve;
      const Duration settled_after = card.run(4min);
      EXPECT_LE(interval > 1s ? 0s : settled_after, 45s);
      EXPECT_NEAR(card.watts(), 207, 7);
      EXPECT_GE(card.shortest_gap(), 5s);
    }
  }
}

TEST(ClockLoop, DoesNotChaseAnUnevenLoad) {
  for (unsigned seed = 0; seed < 5; ++seed) {
    LoopedCard card(seed, 0.1);
    card.run(3min);
    card.moves.clear();
    card.run(20min);
    EXPECT_LE(card.moves.size(), 40U) << seed;
    EXPECT_NEAR(card.watts(), 210, 21) << seed;
  }
}

TEST(ClockLoop, SaysWhenTheTargetIsOutOfReach) {
  LoopedCard card(1);
  card.loop.set_target(150);
  card.run(1min);
  EXPECT_EQ(card.ceiling(), ClockLoop::kLowestMhz);
  EXPECT_TRUE(card.loop.out_of_reach());
  card.curve = &kPrefill;
  EXPECT_LE(card.run(1min, 150), 30s);
  EXPECT_FALSE(card.loop.out_of_reach());
}

TEST(ClockLoop, LeavesALightLoadAlone) {
  LoopedCard card(1);
  card.curve = &kLight;
  card.run(5min);
  EXPECT_EQ(card.loop.ceiling_mhz(), std::nullopt);

  card.curve = &kDecode;
  card.run(1min);
  const int held = card.ceiling();
  card.curve = &kLight;
  card.demand_mhz = 1000;
  card.run(5min);
  EXPECT_EQ(card.ceiling(), held);
}

TEST(ClockLoop, TheNextJobStartsFromWhatLastHeld) {
  LoopedCard card(1);
  card.run(1min);
  card.curve = &kLight;
  card.run(2min);
  EXPECT_EQ(card.ceiling(), LoopedCard::kTopMhz);
  card.curve = &kDecode;
  EXPECT_LE(card.run(1min), 9s);

  card.loop.set_target(std::nullopt);
  EXPECT_EQ(card.loop.ceiling_mhz(), std::nullopt);
  card.loop.set_target(210);
  EXPECT_EQ(card.run(1min), 0s);
}

}  // namespace
}  // namespace gpuwatt
