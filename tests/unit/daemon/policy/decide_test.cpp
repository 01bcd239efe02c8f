#include "daemon/policy/decide.hpp"

#include <gtest/gtest.h>

#include "protocol/codec.hpp"

namespace gpuwatt {
namespace {

/// Two busy cards that take 210 to 300 W and stand at 300 W, at 09:00 on a Friday.
class Decide : public testing::Test {
 protected:
  Decide() {
    for (const Gpu& gpu : gpus) {
      facts.cards.push_back({.gpu = &gpu,
                             .range = Range{210, 210, 300, 300},
                             .cap_watts = 300,
                             .worst_case_watts = 300,
                             .sample = {.busy_percent = 100, .power_watts = 300}});
    }
  }

  void add(const std::string& name, const std::string& json) {
    policies.push_back(*parse_policy(name, Json::parse(json)));
  }
  Plan plan() { return decide(policies, facts, memory); }
  /// Such as "210 W by policy:quiet".
  std::string outcome(std::size_t card = 0) {
    const Decision decision = plan().decisions[card];
    return decision.target_watts ? fmt::format("{} W by {}", *decision.target_watts, decision.source.text())
                                 : "unmanaged";
  }
  CardFacts& first() { return facts.cards[0]; }

  std::array<Gpu, 2> gpus{Gpu{.id = "a", .has_sensor = {{true, true, true}}}, Gpu{.id = "b"}};
  Facts facts{.now = {WallTime(1'798'189'200s), 1h}};
  std::vector<Policy> policies;
  PolicyMemory memory;
};

TEST_F(Decide, TheStrongestIntentWins) {
  EXPECT_EQ(outcome(), "unmanaged");
  first().intents.original = 290;
  EXPECT_EQ(outcome(), "290 W by none");
  EXPECT_TRUE(plan().decisions[0].restoring);
  first().intents.manual = 220;
  EXPECT_EQ(outcome(), "220 W by manual");
  first().intents.temporary = {230, facts.now.wall + 2h};
  EXPECT_EQ(outcome(), "230 W by temporary");
  EXPECT_EQ(plan().decisions[0].reason.sentence(), "set for a while, until 11:00");
  first().lease = {.holder = "sweep", .cap = {240}};
  EXPECT_EQ(outcome(), "240 W by lease");
  EXPECT_EQ(plan().decisions[0].warning.sentence(), "the cap that was set by hand waits for the lease to end");
  EXPECT_EQ(outcome(1), "unmanaged");
}

TEST_F(Decide, AnIntentIsFittedToTheRange) {
  first().intents.manual = 150;
  EXPECT_EQ(outcome(), "210 W by manual");
  EXPECT_TRUE(plan().decisions[0].fitted);
}

TEST_F(Decide, ACardThatTakesNoCapIsLeftAlone) {
  first().intents = {.manual = 220, .original = 300};
  first().refusal = "it has no cap file";
  add("quiet", R"({"type": "cap", "watts": 220, "gpus": ["A"]})");
  EXPECT_EQ(outcome(), "unmanaged");
  EXPECT_EQ(plan().states[0].reason.sentence(), "no card that it covers can be capped now: it has no cap file");
}

TEST_F(Decide, TheLowestCeilingWinsAndNeverRaises) {
  add("high", R"({"type": "cap", "watts": 280})");
  add("low", R"({"type": "cap", "watts": 250})");
  EXPECT_EQ(outcome(), "250 W by policy:low");
  EXPECT_EQ(plan().decisions[0].limits.size(), 2);
  first().intents.manual = 250;
  EXPECT_EQ(outcome(), "250 W by manual");
  first().intents = {.original = 230};
  EXPECT_EQ(outcome(), "230 W by none");
  EXPECT_FALSE(plan().decisions[0].restoring);
}

TEST_F(Decide, AnOverrideLiftsCapPoliciesButNoBudget) {
  add("quiet", R"({"type": "cap", "watts": 220})");
  add("supply", R"({"type": "budget", "watts": 490})");
  first().lease = {.cap = {300}};
  EXPECT_EQ(outcome(), "220 W by policy:quiet");
  first().lease->cap.override_policies = true;
  EXPECT_EQ(outcome(), "270 W by policy:supply");
}

TEST_F(Decide, APolicyUnderTheFloorStopsThereAndSaysSo) {
  add("low", R"({"type": "cap", "watts": 100, "gpus": ["a"]})");
  EXPECT_EQ(outcome(), "210 W by policy:low");
  EXPECT_FALSE(plan().states[0].reachable);
  EXPECT_EQ(plan().states[0].reason.sentence(), "100 W is under the 210 W floor of a");
}

TEST_F(Decide, EveryConditionMustHold) {
  add("office", R"({"type": "cap", "watts": "min", "when": {"from": "10:00", "to": "18:00", "process": "py*"}})");
  EXPECT_EQ(plan().states[0].reason.sentence(), "outside its hours, until 10:00");
  facts.now = facts.now + 1h;
  EXPECT_EQ(plan().states[0].reason.sentence(), "no process named py* holds a card");
  const std::array processes{Process{.name = "python3"}};
  first().processes = processes;
  EXPECT_EQ(outcome(0), "210 W by policy:office");
  EXPECT_EQ(outcome(1), "unmanaged");
  facts.now = facts.now + 8h;
  EXPECT_EQ(outcome(0), "unmanaged");
}

TEST_F(Decide, APatternMayNameAFolderAndAPolicySeveralPrograms) {
  const std::array processes{Process{.name = "python3", .script = "main.py", .folder = "ComfyUI"}};
  first().processes = processes;
  for (const auto& [process, applies] : std::map<std::string, bool>{{R"("ComfyUI")", true},
                                                                    {R"("ComfyUI/main.py")", true},
                                                                    {R"("Comfy*")", true},
                                                                    {R"("ollama, main.py")", true},
                                                                    {R"(["ollama", "ComfyUI/*"])", true},
                                                                    {R"("other/main.py")", false},
                                                                    {R"(["ollama", "train.py"])", false}}) {
    policies.clear();
    add("p", R"({"type": "cap", "watts": 220, "when": {"process": )" + process + "}}");
    EXPECT_EQ(outcome(), applies ? "220 W by policy:p" : "unmanaged") << process;
  }
}

TEST_F(Decide, WorkingNarrowsAPolicyToAHolderThatWorksOrJustDid) {
  add("serve", R"({"type": "cap", "watts": 220, "when": {"process": "ollama", "working": true}})");
  std::array processes{Process{.name = "ollama", .working = false}, Process{.name = "train", .working = true}};
  first().processes = processes;
  EXPECT_EQ(outcome(), "unmanaged");
  EXPECT_EQ(plan().states[0].reason.sentence(), "no process named ollama works on a card");
  processes[0].working.reset();
  EXPECT_EQ(outcome(), "unmanaged");
  for (const auto working : std::array<std::optional<bool>, 4>{true, std::nullopt, std::nullopt, false}) {
    processes[0].working = working;
    facts.now = facts.now + 4s;
    EXPECT_EQ(outcome(), "220 W by policy:serve");
  }
  facts.now = facts.now + 4s;
  EXPECT_EQ(outcome(), "unmanaged");
}

TEST_F(Decide, ABudgetGivesARestingCardItsFloorWhateverItsLoadReads) {
  add("supply", R"({"type": "budget", "watts": 500})");
  first().working = false;
  EXPECT_EQ(outcome(0), "210 W by policy:supply");
  EXPECT_EQ(outcome(1), "290 W by policy:supply");
}

TEST_F(Decide, APolicyIsNotInForceWhileACardThatItListsTakesNoCap) {
  add("quiet", R"({"type": "cap", "watts": 220, "gpus": ["a", "b"]})");
  first().refusal = "it has no cap file";
  EXPECT_EQ(plan().states[0].state, PolicyPhase::refused);
  EXPECT_EQ(plan().states[0].reason.sentence(), "a can no longer be capped: it has no cap file");
}

TEST_F(Decide, AThermostatRemembersUntilItsPolicyGoes) {
  add("cool", R"({"type": "thermal", "target_celsius": 80})");
  EXPECT_EQ(outcome(), "300 W by none");
  EXPECT_EQ(plan().states[0].reason.sentence(), "b has no junction sensor");
  first().sampled_at += 3s;  // The sensor has now been silent for too long.
  EXPECT_EQ(outcome(), "210 W by policy:cool");
  const auto removed = std::exchange(policies, {});
  EXPECT_EQ(outcome(), "unmanaged");
  policies = removed;
  EXPECT_EQ(outcome(), "300 W by none");
}

TEST_F(Decide, ABudgetSharesWhatTheOtherPoliciesAndStuckCardsLeave) {
  add("a-supply", R"({"type": "budget", "watts": 520})");
  EXPECT_EQ(outcome(1), "260 W by policy:a-supply");
  add("z-quiet", R"({"type": "cap", "watts": 230, "gpus": ["a"]})");
  EXPECT_EQ(outcome(1), "290 W by policy:a-supply");
  first().state = GpuState::unresponsive;
  EXPECT_EQ(outcome(1), "220 W by policy:a-supply");
  first().worst_case_watts.reset();
  EXPECT_EQ(outcome(1), "210 W by policy:a-supply");
  EXPECT_EQ(plan().states[0].reason.sentence(), "nothing is known of what a may draw");
}

TEST(ParsePolicy, AnUnknownTypeIsRefusedWhateverItsKeys) {
  const auto policy = parse_policy("p", Json::parse(R"({"type": "quota", "watts": 520})"));
  ASSERT_FALSE(policy);
  EXPECT_EQ(policy.error().key, "type");
}

}  // namespace
}  // namespace gpuwatt
