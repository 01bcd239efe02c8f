#include "tests/unit/daemon/control/world.hpp"

namespace gpuwatt {
namespace {

PolicyPhase first_phase(const World& world) {
  return world.snapshot().policies.at(0).status.state;
}

TEST(PolicyStatus, SaysWhenItIsLiftedRefusedOrWaitsForACard) {
  World world{ModelCard{}};
  ModelCard& card = world.cards[0];
  world.ask(World::policy("quiet", R"({"type": "cap", "watts": 220})"));
  EXPECT_EQ(first_phase(world), PolicyPhase::in_force);
  world.ask(SetCap{{0}, {300, 5s, true}});
  EXPECT_EQ(first_phase(world), PolicyPhase::lifted);
  card.rejects_writes = true;
  world.run(7s);
  EXPECT_EQ(first_phase(world), PolicyPhase::refused);
  card.rejects_writes = card.plugged = false;
  ++card.binding;
  world.run(2s);
  EXPECT_EQ(first_phase(world), PolicyPhase::waiting_for_card);
  card.plugged = true;
  world.run(3s);
  EXPECT_EQ(first_phase(world), PolicyPhase::in_force);
}

TEST(PolicyStatus, AnOutdatedSnapshotKnowsNothing) {
  World world{ModelCard{}};
  world.ask(World::policy("quiet", R"({"type": "cap", "watts": 220})"));
  const Snapshot old = world.snapshot().outdated();
  EXPECT_FALSE(old.gpus[0].sample.power_watts || old.gpus[0].cap.watts || old.gpus[0].cap.in_force);
  EXPECT_EQ(old.policies[0].status.state, PolicyPhase::unknown);
  EXPECT_EQ(old.problems.at(0).code, ProblemCode::control_stalled);
  world.now = world.now + 1min;  // As after a suspend, before the next read.
  EXPECT_FALSE(world.snapshot().gpus[0].sample.power_watts);
}

TEST(PolicyEdit, AThermostatStartsAfresh) {
  World world{ModelCard{.busy = true}};
  world.ask(World::policy("cool", R"({"type": "thermal", "target_celsius": 50})"));
  world.run(1min);
  ASSERT_EQ(first_phase(world), PolicyPhase::unreachable);
  world.ask(World::policy("cool", R"({"type": "thermal", "target_celsius": 110})"));
  EXPECT_EQ(first_phase(world), PolicyPhase::in_force);
  EXPECT_EQ(world.caps(), std::vector{300});
}

TEST(PolicyEdit, ADryRunOnSleepingCardsAgreesWithTheSave) {
  for (const bool ever_read : {false, true}) {
    World world{ModelCard{.busy = true}, ModelCard{.asleep = !ever_read}};
    world.cards[1].asleep = true;
    world.run(2s);
    const SetPolicy request = World::policy("supply", R"({"type": "budget", "watts": 520})");
    const auto foreseen = world.ask(request, true).preview->gpus;
    EXPECT_EQ(world.cards[1].wakeups, ever_read ? 0 : 1);
    world.ask(request);
    EXPECT_EQ(world.caps(), (std::vector{*foreseen[0].cap.target_watts, *foreseen[1].cap.target_watts}));
  }
}

TEST(PolicyEdit, OneWithASpanEndsOnTimeAcrossARestart) {
  World world{ModelCard{}};
  world.ask(World::policy("brief", R"({"type": "budget", "watts": 250, "for": "20s"})"));
  world.now.wall += 1h;
  world.run(10s);
  world.restart();
  EXPECT_EQ(world.caps(), std::vector{250});
  world.run(12s);
  EXPECT_EQ(world.caps(), std::vector{300});
  EXPECT_TRUE(world.saved.policies.empty());
  EXPECT_EQ(world.count("policy_expired"), 1);
}

TEST(PolicyEdit, AnAbsentCardInAnotherLetterCaseKeepsItsRoom) {
  World world{ModelCard{.busy = true}, ModelCard{}};
  world.ask(World::policy("supply", R"({"type": "budget", "watts": 520, "gpus": ["GPU0", "GPU1"]})"));
  world.cards.pop_back();
  world.restart();
  world.run(2s);
  EXPECT_EQ(world.caps(), std::vector{220});
}

}  // namespace
}  // namespace gpuwatt
