#include "tests/unit/daemon/control/world.hpp"

namespace gpuwatt {
namespace {

const std::string kBudget520 = R"({"type": "budget", "watts": 520})";

const ModelCard kR9700;

TEST(Engine, ARefusedWriteChangesNothing) {
  for (bool ModelCard::*fault : {&ModelCard::rejects_writes, &ModelCard::ignores_writes}) {
    World world{kR9700};
    world.ask(SetCap{{0}, {250}});
    world.cards[0].*fault = true;
    EXPECT_EQ(world.ask(SetCap{{0}, {210}}).cards[0].refusal->error.fault, Fault::driver);
    world.cards[0].*fault = false;
    world.restart();
    world.run(5s);
    EXPECT_EQ(world.caps(), std::vector{250});
  }
}

TEST(Engine, WhatCannotBeSavedIsNotWrittenButSavedCapsStayEnforced) {
  World world{kR9700};
  world.ask(SetCap{{0}, {250}});
  world.disk_fails = true;
  EXPECT_EQ(world.ask(SetCap{{0}, {210}}).refusal->error.fault, Fault::storage);
  world.cards[0].move(300);
  world.run(2s);
  EXPECT_EQ(world.cards[0].writes, (std::vector{250, 250}));
}

TEST(Engine, AHungDiskRefusesChangesAndStopsNothingElse) {
  World world{kR9700, kR9700};
  world.ask(SetCap{{0}, {250}});
  world.ask(SetCap{{0}, {210, 20s}});
  world.disk_hangs = true;
  EXPECT_EQ(world.ask(SetCap{{1}, {220}}).refusal->error.fault, Fault::storage);
  EXPECT_EQ(world.snapshot().problems.at(0).code, ProblemCode::state_stalled);
  world.cards[0].move(300);
  world.run(2s);
  EXPECT_EQ(world.caps(), (std::vector{210, 300}));
  world.run(15s);
  EXPECT_EQ(world.caps(), (std::vector{250, 300}));
  world.disk_hangs = false;
  world.run(1s);
  EXPECT_TRUE(world.snapshot().problems.empty());
  world.restart();
  world.run(2s);
  EXPECT_EQ(world.caps(), (std::vector{250, 300}));
}

TEST(Engine, AnEventKeepsWhatWasAskedAndCreditsOnlyWhoAsked) {
  World world{kR9700};
  world.ask(World::policy("quiet", R"({"type": "cap", "watts": 220})"));
  world.actor = "alice";
  world.ask(SetCap{{0}, {290}});
  EXPECT_EQ(world.events.back().actor, "alice");
  EXPECT_EQ(world.events.back().reason.sentence(), "220 W to 220 W: policy quiet, at all times; 290 W was asked for");
  world.actor = "bob";
  world.ask(RemovePolicy{"quiet"});
  EXPECT_EQ(world.events.back().new_watts, 290);
  EXPECT_EQ(world.events.back().actor, "daemon");
}

TEST(Engine, ACapThatAPolicyUncoversIsNotSaidToBeSetByHand) {
  World world{kR9700};
  world.ask(SetCap{{0}, {290}});
  world.ask(World::policy("quiet", R"({"type": "cap", "watts": 220, "for": "10s"})"));
  world.run(12s);
  EXPECT_EQ(world.events.back().reason.sentence(),
            "220 W to 290 W: policy quiet has let go, so the permanent cap applies again");
  EXPECT_EQ(std::ranges::find(world.events, EventType::policy_expired, &Event::type)->gpus,
            std::vector<std::string>{"gpu0"});
}

TEST(Engine, AnotherToolsWriteToAnUnmanagedCardIsAnEvent) {
  World world{kR9700};
  world.ask(SetCap{{0}, {290}});
  world.ask(ResetCap{{0}});
  world.run(2s);
  world.cards[0].move(240);
  world.run(5s);
  EXPECT_EQ(world.count("cap_changed_outside"), 1);
  EXPECT_EQ(world.events.back().new_watts, 240);
  EXPECT_EQ(world.caps(), std::vector{240});
}

TEST(Engine, ADryRunSaysWhichCapWouldWinAndTouchesNothing) {
  World world{kR9700};
  world.ask(World::policy("quiet", R"({"type": "cap", "watts": 220})"));
  world.ask(HoldLease{.terms = {.watts = 215, .ttl_seconds = 60}});
  world.cards[0].asleep = true;
  world.run(2s);
  const auto before = std::tuple(world.saved, world.events.size(), world.cards[0].writes);
  EXPECT_EQ(world.ask(SetCap{{0}, {210}}, true).preview->gpus[0].cap.target_watts, 215);
  EXPECT_EQ(world.ask(ResetCap{{0}}, true).preview->gpus[0].cap.source.text(), "policy:quiet");
  EXPECT_EQ(world.ask(SetCap{{0}, {100}}, true).refusal->min_watts, 210);
  EXPECT_TRUE(before == std::tuple(world.saved, world.events.size(), world.cards[0].writes));
  EXPECT_EQ(world.cards[0].wakeups, 0);
}

TEST(Engine, ARefusedMoveOfALeaseKeepsItsRenewal) {
  World world{kR9700};
  const std::string id = world.ask(HoldLease{.terms = {.watts = 250, .ttl_seconds = 3}}).lease;
  world.cards[0].rejects_writes = true;
  world.on_write = [&](auto...) { world.cards[0].hung = true; };
  world.submit(HoldLease{0, id, {220}}, [](const Answer& answer) { EXPECT_TRUE(answer.cards.at(0).refusal); });
  world.run(2s);
  world.ask(HoldLease{0, id});
  world.cards[0].hung = false;
  world.run(2s);
  EXPECT_EQ(world.snapshot().gpus[0].cap.lease.value().watts, 250);
}

TEST(Engine, SwitchingOffAnUnreachablePolicyDoesNotMakeItReachable) {
  World world{kR9700};
  world.ask(World::policy("low", R"({"type": "cap", "watts": 100})"));
  world.ask(World::policy("low", R"({"type": "cap", "watts": 100, "enabled": false})"));
  EXPECT_EQ(std::pair(world.count("policy_unreachable"), world.count("policy_reachable")), std::pair(1L, 0L));
}

TEST(Engine, ACapForAHungCardWaitsForIt) {
  World world{kR9700, kR9700};
  world.cards[0].hung = true;
  EXPECT_TRUE(world.ask(SetCap{{0}, {210}}).cards[0].waiting);
  EXPECT_EQ(world.snapshot().gpus[0].sample.power_watts, std::nullopt);
  EXPECT_FALSE(world.ask(SetCap{{1}, {220}}).cards[0].waiting);
  world.cards[0].hung = false;
  world.run(2s);
  EXPECT_EQ(world.caps(), (std::vector{210, 220}));
  EXPECT_EQ(world.count("cap_reapplied"), 0);
}

TEST(Engine, OnlyARequestWakesACard) {
  World world{ModelCard{.forgets_asleep = true}};
  ModelCard& card = world.cards[0];
  card.asleep = true;
  world.restart();
  EXPECT_FALSE(world.ask(SetCap{{0}, {210, 10s}}).cards[0].waiting);
  card.asleep = true;
  world.run(20s);
  EXPECT_EQ(std::pair(card.wakeups, card.cap_watts), std::pair(1, 210));
  EXPECT_FALSE(world.snapshot().gpus[0].cap.watts);
}

TEST(Engine, ATemporaryCapKeepsItsLengthWhenTheClockIsSet) {
  for (const Duration jump : {Duration(1h), Duration(-1h)}) {
    World world{kR9700};
    world.ask(SetCap{{0}, {210, 1min}});
    world.now.wall += jump;
    world.run(55s);
    EXPECT_EQ(world.caps(), std::vector{210});
    EXPECT_EQ(world.snapshot().problems.at(0).code, ProblemCode::clock_step);
    world.run(10s);
    EXPECT_EQ(world.caps(), std::vector{300});
  }
}

TEST(Engine, TheLowestCeilingWinsAndAnOverrideLiftsOnlyCapPolicies) {
  World world{kR9700};
  world.ask(World::policy("quiet", R"({"type": "cap", "watts": 220})"));
  world.ask(World::policy("supply", R"({"type": "budget", "watts": 270})"));
  world.ask(SetCap{{0}, {290}});
  EXPECT_EQ(world.snapshot().gpus[0].cap.source.text(), "policy:quiet");
  world.ask(SetCap{{0}, {300, 1min, true}});
  EXPECT_EQ(world.caps(), std::vector{270});
  world.run(1min + 2s);
  EXPECT_EQ(world.caps(), std::vector{220});
}

TEST(Engine, APolicysMinDoesNotFollowADriftingRangeDown) {
  World world{kR9700};
  world.ask(World::policy("low", R"({"type": "cap", "watts": "min"})"));
  world.cards[0].min_watts = 147;
  world.run(3s);
  EXPECT_EQ(world.caps(), std::vector{210});
}

TEST(Engine, ARequestThatWaitsForAHungCardHoldsUpNoOtherCardsCapOrLease) {
  World world{kR9700, ModelCard{.asleep = true}};
  world.ask(HoldLease{.card = 0, .terms = {.watts = 210, .ttl_seconds = 3}});
  world.cards[1].hung = true;
  world.submit(World::policy("any", R"({"type": "cap", "watts": 280})"), [](const Answer&) {});
  world.run(500ms);
  world.cards[0].move(300);
  world.run(2s);
  EXPECT_EQ(world.cards[0].cap_watts, 210);
  EXPECT_FALSE(world.ask(HoldLease{.card = 0, .id = world.snapshot().gpus[0].leases[0].id, .terms = {220}}).refusal);
}

TEST(Engine, ACapThatReadsBlankIsRewrittenAfterAResetAndNotOtherwise) {
  World world{ModelCard{.reads_blank = true}};
  world.ask(SetCap{{0}, {210}});
  world.cards[0].resetting = true;
  world.cards[0].move(300);
  world.run(2s);
  world.cards[0].resetting = false;
  world.run(10s);
  EXPECT_EQ(world.cards[0].writes, (std::vector{210, 210}));
}

TEST(Budget, ACardWhoseCapReadsBlankWaitsForRoomToo) {
  World world{ModelCard{.busy = true}, ModelCard{.reads_blank = true}};
  world.ask(World::policy("supply", kBudget520));
  world.run(2s);
  world.cards[0].rejects_writes = world.cards[1].busy = true;
  world.run(5s);
  EXPECT_EQ(world.caps(), (std::vector{300, 220}));
}

TEST(Budget, ARestartRemembersWhatASleepingCardMayDraw) {
  World world{ModelCard{.busy = true}, ModelCard{.asleep = true}};
  world.ask(World::policy("supply", kBudget520));
  world.cards[1].asleep = true;
  world.run(2s);
  world.restart();
  world.run(2s);
  EXPECT_EQ(world.caps(), (std::vector{300, 210}));
}

TEST(Budget, RoomIsKeptForAListedCardThatIsAbsentAtTheStart) {
  World world{ModelCard{.busy = true}, kR9700};
  world.ask(World::policy("supply", R"({"type": "budget", "watts": 520, "gpus": ["gpu0", "gpu1"]})"));
  world.cards.pop_back();
  world.restart();
  world.run(2s);
  EXPECT_EQ(world.caps(), std::vector{220});
  EXPECT_TRUE(world.snapshot().policies[0].status.reachable);
}

TEST(Budget, AnIdThatNoCardEverHadIsReported) {
  World world{kR9700};
  world.ask(World::policy("supply", R"({"type": "budget", "watts": 520, "gpus": ["gpu0", "typo"]})"));
  const PolicyState status = world.snapshot().policies[0].status;
  EXPECT_FALSE(status.reachable);
  EXPECT_EQ(status.reason.sentence(), "520 W for 1 card; there is no card typo");
}

TEST(Budget, ALenderGetsItsShareBack) {
  World world{kR9700, kR9700};
  world.cards[0].busy = true;
  world.ask(World::policy("supply", kBudget520));
  world.run(2s);
  EXPECT_EQ(world.caps(), (std::vector{300, 220}));
  world.cards[1].busy = true;
  world.run(2s);
  EXPECT_EQ(world.caps(), (std::vector{260, 260}));
}

TEST(Budget, NothingIsRaisedWhileTheLoweringFails) {
  World world{kR9700, kR9700};
  world.cards[0].busy = true;
  world.ask(World::policy("supply", kBudget520));
  world.run(2s);
  world.cards[0].rejects_writes = world.cards[1].busy = true;
  world.run(10s);
  EXPECT_EQ(world.caps(), (std::vector{300, 220}));
  world.cards[0].rejects_writes = false;
  world.run(3s);
  EXPECT_EQ(world.caps(), (std::vector{260, 260}));
}

TEST(Budget, TheOthersMakeRoomForACardThatCannotBeLowered) {
  for (bool ModelCard::*fault : {&ModelCard::rejects_writes, &ModelCard::hung, &ModelCard::resetting}) {
    World world{ModelCard{.busy = true}, ModelCard{.busy = true}};
    world.ask(World::policy("supply", kBudget520));
    world.cards[0].move(300);
    world.cards[0].*fault = true;
    world.run(5s);
    EXPECT_EQ(world.caps(), (std::vector{300, 220}));
    EXPECT_EQ(world.count("budget_exceeded"), 1);
  }
}

TEST(Budget, ACardThatSleepsTakesOnlyItsFloorWithIt) {
  World world{ModelCard{.asleep = true}, ModelCard{.asleep = true}};
  world.ask(World::policy("supply", kBudget520));
  world.cards[0].busy = world.cards[1].asleep = true;
  world.run(3s);
  EXPECT_EQ(world.caps(), (std::vector{300, 210}));
}

TEST(Budget, OneThatBecomesUnreachableIsReported) {
  World world{kR9700, kR9700};
  world.ask(World::policy("supply", kBudget520));
  for (ModelCard& card : world.cards) card.move(card.min_watts = 280);
  world.run(3s);
  EXPECT_FALSE(world.snapshot().policies[0].status.reachable);
  EXPECT_EQ(world.count("policy_unreachable"), 1);
  EXPECT_EQ(world.caps(), (std::vector{280, 280}));
}

}  // namespace
}  // namespace gpuwatt
