#include "tests/unit/daemon/control/world.hpp"

namespace gpuwatt {
namespace {

struct Fitted {
  std::string id, model, uuid;
};

/// Shuts the box down, and boots it with these cards.
void refit(World& world, const std::vector<Fitted>& fitted) {
  world.cards.assign(fitted.size(), {});
  for (std::size_t index = 0; index < fitted.size(); ++index) {
    const auto& [id, model, uuid] = fitted[index];
    world.cards[index].gpu = std::make_shared<Gpu>(Gpu{.id = id, .model = model, .uuid = uuid});
  }
  world.restart();
  world.run(2s);
}

std::vector<ProblemCode> problems(const World& world) {
  std::vector<ProblemCode> codes;
  for (const Problem& problem : world.snapshot().problems) codes.push_back(problem.code);
  return codes;
}

TEST(MovedCards, TwinsAreFollowedByTheirUniqueIdsWithAllTheirPolicies) {
  World world({}, 1);
  world.file_policies = {World::policy("file", R"({"type": "cap", "watts": 250, "gpus": ["b"]})").policy};
  refit(world, {{"a", "r9700", "one"}, {"b", "r9700", "two"}});
  SetPolicy saved = World::policy("saved", R"({"type": "cap", "watts": 230, "gpus": ["a"]})");
  saved.policy.models = {{"a", "r9700"}};
  world.ask(saved);
  for (int boot = 0; boot < 2; ++boot) {
    refit(world, {{"a", "r9700", "new"}, {"b", "r9700", "one"}, {"c", "r9700", "two"}});
    EXPECT_EQ(world.caps(), (std::vector{300, 230, 250}));
    EXPECT_EQ(world.moves.size(), 2U);
    EXPECT_EQ(problems(world), std::vector<ProblemCode>());
  }
  refit(world, {{"a", "r9700", "two"}, {"b", "r9700", "one"}});
  EXPECT_EQ(world.caps(), (std::vector{250, 230}));
  EXPECT_EQ(world.count("gpu_moved"), 3);
}

TEST(MovedCards, TheOnlyCardOfAModelIsFollowedAlsoFromAnEarlierFormat) {
  World world({}, 1);
  world.saved.cards[{"a", "r9700"}].cap.manual = 210;
  refit(world, {{"a", "rx9070"}, {"b", "r9700"}});
  EXPECT_EQ(world.caps(), (std::vector{300, 210}));
}

TEST(MovedCards, ADoubtIsAProblemUntilAPersonDecides) {
  for (const std::string uuid : {"", "the same on every board"}) {
    World world({}, 1);
    refit(world, {{"a", "r9700", uuid}, {"b", "r9700", uuid}});
    world.ask(SetCap{{0}, {210}});
    for (int boot = 0; boot < 2; ++boot) {
      refit(world, {{"b", "r9700", uuid}, {"c", "r9700", uuid}});
      EXPECT_EQ(world.caps(), (std::vector{300, 300}));
      EXPECT_EQ(problems(world), std::vector{ProblemCode::gpu_ambiguous});
    }
    world.ask(SetCap{{1}, {220}});
    world.run(2s);
    EXPECT_EQ(problems(world), std::vector<ProblemCode>());
  }
}

TEST(MovedCards, ACardThatIsTakenOutLeavesItsTwinAlone) {
  World world({}, 1);
  refit(world, {{"a", "r9700"}, {"b", "r9700"}});
  world.ask(SetCap{{0}, {210}});
  refit(world, {{"b", "r9700"}});
  EXPECT_EQ(world.caps(), std::vector{300});
  EXPECT_EQ(problems(world), std::vector<ProblemCode>());
}

}  // namespace
}  // namespace gpuwatt
