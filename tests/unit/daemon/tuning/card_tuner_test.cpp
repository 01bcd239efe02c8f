#include <gmock/gmock.h>

#include "daemon/tuning/savings.hpp"
#include "protocol/wording/tuning.hpp"
#include "tests/unit/daemon/tuning/tuned_card.hpp"

namespace gpuwatt::tuning {
namespace {

using enum TuningPhase;

TunedCard tuned_card() {
  TunedCard card;
  EXPECT_TRUE(card.run_until(holding));
  return card;
}

TEST(CardTuner, TakesTheBestSignalThatItCanTrust) {
  TunedCard card = tuned_card();
  EXPECT_EQ(card.advice.status.signal, SpeedSignal::clock);
  EXPECT_NEAR(card.slowdown(), 0.039, 0.005);
  EXPECT_LE(card.writes, 7);

  card.trust_memory();
  ASSERT_TRUE(card.run_until(searching) && card.run_until(holding));
  EXPECT_EQ(card.advice.status.signal, SpeedSignal::memory);
  EXPECT_NEAR(card.slowdown(), 0.05, 0.01);

  card.program.reports_steps = true;
  ASSERT_TRUE(card.run_until(searching) && card.run_until(holding));
  EXPECT_EQ(card.advice.status.signal, SpeedSignal::steps);
  EXPECT_NEAR(card.slowdown(), 0.05, 0.01);
}

TEST(CardTuner, OnceItHoldsItNeitherWritesNorReadsFaster) {
  TunedCard card = tuned_card();
  card.writes = 0;
  card.works = [](Duration time) { return time % 30min > 2min; };
  card.run(6h);
  EXPECT_EQ(card.writes, 0);
  EXPECT_FALSE(card.advice.measuring);
}

TEST(CardTuner, AKnownProgramHasItsCapWithinSecondsAndLeavesWithIt) {
  TunedCard card = tuned_card();
  const int found = card.cap_watts;
  card.holds = false;
  card.run(7s);
  EXPECT_EQ(card.cap_watts, 300);
  card.tuner = {};
  card.holds = true;
  card.run(7s);
  EXPECT_EQ(card.cap_watts, found);
}

TEST(CardTuner, SearchesAgainWhenTheProgramDoesOtherWork) {
  for (const bool restarts : {false, true}) {
    TunedCard card = tuned_card();
    if (restarts) card.tuner = {};
    card.program.speed = [](double watts) { return std::pow(watts / 300, 0.7); };
    ASSERT_TRUE(card.run_until(searching, 2min) && card.run_until(holding));
    EXPECT_NEAR(card.slowdown(), 0.039, 0.006);
  }
}

TEST(CardTuner, SearchesAgainWhenItsCurveIsDeletedOrDoesNotReach) {
  TunedCard card = tuned_card();
  card.curves.curves.clear();
  ASSERT_TRUE(card.run_until(searching, 2s) && card.run_until(holding));
  card.goal.max_slowdown = 0.12;
  ASSERT_TRUE(card.run_until(searching, 10s) && card.run_until(holding));
  EXPECT_NEAR(card.slowdown(), 0.094, 0.006);
}

TEST(CardTuner, ItsBaselineIsTheCardsOwnCap) {
  TunedCard card = tuned_card();
  card.own_watts = 280;
  ASSERT_TRUE(card.run_until(holding, 10s));
  card.run_until(searching, 5min);
  ASSERT_TRUE(card.run_until(holding));
  EXPECT_NEAR(card.slowdown(), 0.039, 0.007);
}

TEST(CardTuner, WaitsWhileAnotherLimitHoldsTheCardLower) {
  TunedCard card;
  card.other_limit_watts = 260;
  card.run(1h);
  EXPECT_TRUE(card.advice.status.reason.is(why::tuning_held_lower));
  EXPECT_FALSE(card.advice.measuring);
  EXPECT_THAT(card.curves.curves, testing::IsEmpty());
  card.other_limit_watts = 300;
  ASSERT_TRUE(card.run_until(holding));
  EXPECT_NEAR(card.slowdown(), 0.039, 0.005);
}

TEST(CardTuner, ASecondWorkerGetsTheCardsOwnCapUnlessItsCurveIsKnownToo) {
  TunedCard card = tuned_card();
  const int found = card.cap_watts;
  card.second_worker = "ollama";
  card.run(1h);
  EXPECT_TRUE(card.advice.status.reason.is(why::tuning_several_workers));
  EXPECT_EQ(card.cap_watts, 300);
  card.curves.learn(
      make_curve(card.gpu, "ollama", CurveSource::sweep, SpeedSignal::steps, {}, {{300, 1}, {210, 0.99}}));
  card.run(2s);
  EXPECT_EQ(card.cap_watts, found);
}

TEST(CardTuner, MeasuresAServerOverItsBursts) {
  TunedCard card;
  card.trust_memory();
  card.works = [](Duration time) { return time % 47s < 9s; };
  ASSERT_TRUE(card.run_until(holding, 2h));
  EXPECT_NEAR(card.slowdown(), 0.05, 0.01);
  card.writes = 0;
  card.run(2h);
  EXPECT_EQ(card.writes, 0);
}

TEST(CardTuner, AJobOnSeveralCardsGoesByEachOnesClock) {
  TunedCard card;
  card.trust_memory();
  card.program.reports_steps = card.spans_cards = true;
  ASSERT_TRUE(card.run_until(holding));
  EXPECT_EQ(card.advice.status.signal, SpeedSignal::clock);
}

TEST(CardTuner, WithoutAUsableSignalItLeavesTheCardAloneAndSaysWhy) {
  TunedCard blind;
  blind.gives_clock = false;
  blind.run(10min);
  ASSERT_TRUE(blind.run_until(waiting));
  EXPECT_TRUE(blind.advice.status.reason.is(why::tuning_no_signal));
  EXPECT_EQ(blind.writes, 0);

  TunedCard stuck;
  stuck.program.clock_exponent = 0;
  stuck.run(1h);
  EXPECT_TRUE(stuck.advice.status.reason.is(why::tuning_clock_stuck));
  EXPECT_EQ(stuck.cap_watts, 300);
}

TEST(CardTuner, AProgramWhoseWorkKeepsChangingIsSeldomWrittenTo) {
  TunedCard card;
  for (int phase = 0; phase < 12 * 60 / 2; ++phase) {
    card.program.speed = [phase](double watts) { return std::pow(watts / 300, 0.3) * (1 - 0.1 * (phase % 5)); };
    card.run(2min);
  }
  EXPECT_LE(card.writes, 12 * 10);
}

TEST(CardTuner, AMemorySensorThatIgnoresTheSpeedIsFoundOutByCountedSteps) {
  TunedCard card;
  card.trust_memory();
  card.program.memory_exponent = 0;
  card.program.reports_steps = true;
  ASSERT_TRUE(card.run_until(holding));
  EXPECT_FALSE(card.curves.trusts_memory(card.gpu));
}

TEST(Savings, AreWithinATenthOfTheTruthAtTheTunedCapAndUnderIt) {
  TunedCard card;
  card.program.reports_steps = true;
  ASSERT_TRUE(card.run_until(holding));
  const SavingsEstimator estimator(card.curves.curves.at(0));
  for (const int watts : {card.cap_watts, 280, 230}) {
    const double truth = 300 * card.program.speed(watts) / watts - 1;
    // Near the top, where little is saved and nothing was measured, it is off by up to 1.5 % of the energy.
    EXPECT_NEAR(estimator.rates(watts, 300, watts).value().saved_joules, truth, std::max(0.1 * truth, 0.015)) << watts;
  }
  EXPECT_NEAR(estimator.rates(250, 300, 250)->lost_seconds * 250, 1 - card.program.speed(250), 0.005);
}

TEST(Savings, AreNoneWhereTheCapDoesNotBindAndUnknownWhereTheCurveDoesNotReach) {
  const SavingsEstimator estimator(
      make_curve({}, "a", CurveSource::sweep, SpeedSignal::steps, {}, {{300, 1, 0, 300}, {250, 0.95, 0, 250}}));
  EXPECT_EQ(estimator.rates(300, 300, 300)->saved_joules, 0);
  EXPECT_EQ(estimator.rates(250, 300, 120)->saved_joules, 0);
  EXPECT_FALSE(estimator.rates(100, 300, 100));
  EXPECT_EQ(estimator.rates(250, 350, 250)->saved_joules, estimator.rates(250, 300, 250)->saved_joules);
  EXPECT_FALSE(estimator.rates(320, 350, 320));
}

}  // namespace
}  // namespace gpuwatt::tuning
