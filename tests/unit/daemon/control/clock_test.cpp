#include <set>

#include "tests/unit/daemon/control/world.hpp"

namespace gpuwatt {
namespace {

/// At its floor of 280 W its junction is at 95 °C, and at its game clock of 244 W at 86 °C.
ModelCard hot_card(ClockLever lever) {
  ModelCard card{.min_watts = 280, .busy = true};
  card.clocks.lever = lever;
  return card;
}

void hold_junction(World& world, int celsius) {
  world.ask(World::policy("cool", fmt::format(R"({{"type": "thermal", "target_celsius": {}}})", celsius)));
  world.run(2min);
}

double junction_celsius(const World& world) {
  return *world.snapshot().gpus[0].sample.temperature_celsius[ThermalSensor::junction];
}

TEST(ClockLimits, AThermalPolicyThatIsUnreachableAtTheFloorIsMet) {
  World plain{hot_card(ClockLever::none)};
  hold_junction(plain, 80);
  EXPECT_EQ(plain.count("policy_unreachable"), 1);

  World world{hot_card(ClockLever::overdrive)};
  hold_junction(world, 80);
  EXPECT_NEAR(junction_celsius(world), 80, 1);
  EXPECT_EQ(world.count("policy_unreachable"), 0);
  EXPECT_EQ(world.caps(), std::vector{280});
  const auto commands = world.cards[0].clocks.commands;
  world.run(3min);
  EXPECT_EQ(world.cards[0].clocks.commands, commands);
}

TEST(ClockLimits, AThermalPolicyKeepsTheGameClockUntilTheLoadEnds) {
  World world{hot_card(ClockLever::game_clock)};
  hold_junction(world, 91);
  world.run(3min);
  EXPECT_LE(junction_celsius(world), 91);
  EXPECT_EQ(world.cards[0].clocks.commands, (std::vector<std::string>{"manual", "0 1"}));
  world.cards[0].busy = false;
  world.run(1min);
  EXPECT_TRUE(world.cards[0].clocks.as_found());
}

TEST(ClockLimits, EveryEventSaysThatItIsExperimental) {
  World world{hot_card(ClockLever::overdrive)};
  world.ask(SetCap{{0}, {100}});
  world.run(1min);
  world.cards[0].clocks.reset();
  world.cards[0].move(300);
  world.run(10s);
  world.ask(ResetCap{{0}});
  world.cards[0].clocks.commits_to_ignore = 99;
  world.ask(SetClock{0, {1800}});
  world.run(1min);
  std::set<EventType> seen;
  for (const Event& event : world.events) {
    if (!name_of(event.type).starts_with("clock_limit_")) continue;
    seen.insert(event.type);
    EXPECT_TRUE(event.reason.sentence().ends_with("(experimental)")) << event.reason.sentence();
  }
  EXPECT_EQ(seen.size(), 6U);
}

}  // namespace
}  // namespace gpuwatt
