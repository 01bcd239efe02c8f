#include <gtest/gtest.h>

#include <fstream>

#include "common/text.hpp"
#include "daemon/work/card_signals.hpp"
#include "tests/unit/daemon/work/test_card.hpp"

namespace gpuwatt::work {
namespace {

constexpr auto kNone = std::nullopt;

TEST(CardSignals, TheLoadAloneProvesNoWork) {
  struct Case {
    const char* name;
    Sample sample;
    int default_watts;
    std::optional<bool> works;
  };
  for (const auto& [name, sample, default_watts, works] :
       std::vector<Case>{{"resting", kResting, 300, false},
                         {"an R9700 with a model loaded", kRestingAtFullLoad, 300, false},
                         {"an RX 7900 XTX with a model loaded", reading(100, 0, 110), 290, false},
                         {"an RX 9060 XT with a model loaded", reading(100, 0, 44), 160, false},
                         {"its lightest inference", reading(100, 30, 50), 160, true},
                         {"an H200 that hangs in a kernel", reading(100, 0, 122), 700, false},
                         {"a kernel that stays in its registers", reading(100, 0, 280), 300, true},
                         {"a small model", reading(35, 1, 60), 300, true},
                         {"no memory sensor", reading(100, kNone, 90), 300, kNone},
                         {"no power sensor", reading(100, 0, kNone), 300, kNone},
                         {"no load, but power", reading(0, 0, 250), 300, kNone},
                         {"power alone", reading(kNone, kNone, 250), 300, true},
                         {"nothing", Sample(), 300, kNone}}) {
    EXPECT_EQ(sensors_show_work({}, GpuState::active, sample, {.default_watts = default_watts}), works) << name;
  }
  EXPECT_EQ(sensors_show_work({}, GpuState::active, reading(100, 0, 99), {.watts = 100, .default_watts = 300}), true);
  EXPECT_EQ(sensors_show_work({}, GpuState::asleep, {}, {}), false);
  EXPECT_EQ(sensors_show_work({}, GpuState::unresponsive, kTraining, {}), kNone);
}

TEST(CardWork, AnIntegratedGpuAtFullLoadRestsOnlyIfItsProgramsSleep) {
  TestCard card;
  card.gpu.integrated = true;
  card.run(3, reading(100, kNone, 200), {rocm_process(1, "serve.py", 8, 0)});
  EXPECT_EQ(card.work.working(), false);
  card.run(3, reading(100, kNone, 200), {rocm_process(1, "serve.py", 8, 1)});
  EXPECT_EQ(card.work.working(), kNone);
  EXPECT_EQ(card.works(0), kNone);
  EXPECT_DOUBLE_EQ(card.ratio(1), 1);
}

TEST(CardWork, MemoryDecidesOnlyTheRestingDraw) {
  TestCard card;
  card.run(3, kRestingAtFullLoad, {rocm_process(1, "serve.py", 24, 0), rocm_process(2, "train.py", 8, 0)});
  EXPECT_DOUBLE_EQ(card.ratio(1), 0.75);
  EXPECT_EQ(card.work.workers().count, Workers::Count::none);
  const auto since = card.work.holders()[0].idle_since;
  ASSERT_TRUE(since && card.work.idle_since());

  card.run(3, kTraining, {rocm_process(1, "serve.py", 24, 0.01), rocm_process(2, "train.py", 8, 1)});
  EXPECT_GT(card.ratio(2), 0.99);
  EXPECT_EQ(card.work.holders()[0].idle_since, since);
  EXPECT_FALSE(card.work.idle_since() || card.work.holders()[1].idle_since);
  ASSERT_EQ(card.work.workers().count, Workers::Count::one);
  EXPECT_EQ(card.work.workers().process->pid, 2);
}

TEST(CardWork, TheRanksOfALaunchAreOneWorker) {
  TestCard card;
  std::vector ranks{rocm_process(1, "train.py", 24, 1), rocm_process(2, "train.py", 8, 1)};
  card.run(3, kTraining, ranks);
  EXPECT_EQ(card.work.workers().count, Workers::Count::several);
  EXPECT_NEAR(card.ratio(1), 0.5, 0.01);
  ranks[1].origin = ranks[0].origin;
  card.run(3, kTraining, ranks);
  EXPECT_EQ(card.work.workers().count, Workers::Count::one);
}

TEST(CardWork, EngineTimeCountsBeforeMemory) {
  TestCard card;
  card.run(2, kTraining, {drm_process(1, "sway", 1, 0.02), rocm_process(2, "train.py", 1, 1)});
  EXPECT_NEAR(card.ratio(1), 0.02, 0.01);
  EXPECT_EQ(card.works(0), false);
  card.run(2, reading(80, 20, 200), {drm_process(1, "game", 1, 0.6), drm_process(2, "blender", 20, 0.2)});
  EXPECT_NEAR(card.ratio(1), 0.75, 0.01);
  card.run(2, reading(90, 20, 200), {rocm_process(1, "serve.py", 20, kNone), drm_process(2, "game", 4, 0.9)});
  EXPECT_NEAR(card.ratio(1), 0, 0.01);
}

TEST(CardWork, WorkThatNobodyIsSeenToDoIsUnknown) {
  for (const auto& holders : std::vector<std::vector<Process>>{{},
                                                               {drm_process(1, "Xorg", 1, 0)},
                                                               {drm_process(1, "Xorg", 1, 0.02)},
                                                               {rocm_process(1, "serve.py", 8, 0)}}) {
    TestCard card;
    card.run(3, kTraining, holders);
    EXPECT_GT(card.work.split().unknown_ratio, 0.95);
    EXPECT_EQ(card.work.workers().count, Workers::Count::unknown);
  }
}

TEST(CardWork, ALightLoadIsNotTheDesktopsEither) {
  TestCard card;
  card.run(3, reading(30, 10, 90), {drm_process(1, "Xorg", 1, 0.02)});
  EXPECT_GT(card.work.split().unknown_ratio, 0.9);
}

TEST(CardWork, BesideADesktopAPollerWorksOnlyOnceItsLoadLasts) {
  TestCard card;
  const std::vector holders{rocm_process(1, "serve.py", 8, 1), drm_process(2, "sway", 1, 0.05)};
  card.run(10, kResting, holders);
  for (int spike = 0; spike < 10; ++spike) {
    card.run(1, reading(40, 6, 50), holders);
    EXPECT_EQ(card.works(0), kNone);
    card.run(2, kResting, holders);
  }
  card.run(4, reading(30, 10, 90), holders);
  EXPECT_EQ(card.works(0), true);
}

TEST(CardWork, TheOnlyHolderHasTheFirstMomentOfItsWork) {
  TestCard card;
  card.run(3, kResting, {rocm_process(1, "serve.py", 8, 0)});
  card.take(kTraining);
  EXPECT_DOUBLE_EQ(card.ratio(1), 1);
}

TEST(CardWork, WhereOthersCannotBeSeenAShareIsUncertain) {
  TestCard card;
  card.sees_all = false;
  card.run(3, kResting, {});
  EXPECT_EQ(card.work.split().unknown_ratio, 1);
  card.run(3, kTraining, {rocm_process(1, "serve.py", 8, 0.05)});
  EXPECT_EQ(card.work.split().unknown_ratio, 1);
  card.run(3, kTraining, {rocm_process(1, "serve.py", 8, 1)});
  EXPECT_DOUBLE_EQ(card.ratio(1), 1);
  EXPECT_TRUE(card.work.split().uncertain);
}

TEST(CardWork, HoldersAreUnknownWhileTheirCollectorIsStalled) {
  TestCard card;
  card.run(3, kTraining, {rocm_process(1, "train.py", 8, 1)});
  card.now = card.now + 11s;
  card.take(kTraining);
  EXPECT_EQ(card.work.working(), true);
  EXPECT_EQ(card.works(0), kNone);
  EXPECT_EQ(card.work.split().unknown_ratio, 1);
}

TEST(CardWork, ATrainerIsNotTakenForAPollerAfterItsCheckpoint) {
  TestCard card;
  const auto poller = rocm_process(1, "serve.py", 24, 1);
  const auto trainer = rocm_process(2, "train.py", 4, 1);
  card.run(600, kResting, {poller});
  for (int epoch = 0; epoch < 3; ++epoch) {
    card.run(30, kResting, {poller, trainer});
    card.run(10, kTraining, {poller, trainer});
    EXPECT_GT(card.ratio(2), 0.99);
    EXPECT_EQ(card.works(0), false);
    EXPECT_EQ(card.works(1), true);
  }
}

TEST(CardWork, AJobBetweenTwoDistantSamplesHasItsTime) {
  TestCard card;
  card.run(1, kResting, {});
  for (int second = 1; second <= 10; ++second) {
    card.now = card.now + 1s;
    card.work.take_holders(
        second > 1 && second < 9 ? std::vector{rocm_process(1, "short.py", 8, 1)} : std::vector<Process>(), true,
        card.now);
  }
  card.take(kResting);
  EXPECT_NEAR(card.ratio(1), 0.7, 0.1);
  EXPECT_DOUBLE_EQ(card.ratio(1) + card.work.split().idle_ratio, 1);
  card.run(1, kResting, {});
  EXPECT_EQ(card.work.split().idle_ratio, 1);
}

/// What the trace of an H200 with a trainer and a server gives, in one phase.
struct PhaseResult {
  double working_joules = 0;  ///< Above the card's resting draw.
  std::array<double, 2> joules{};
  std::optional<bool> works_at_end;
};

std::map<std::string, PhaseResult> replay(bool with_sm_percent, int rows_per_scan) {
  constexpr double kRestingWatts = 121;
  TestCard card;
  card.limits = {.watts = 700, .default_watts = 700};
  std::vector holders{rocm_process(0, "train.py", 15, kNone), rocm_process(1, "serve.py", 45, kNone)};
  std::array<double, 2> cpu_ms{};
  double scan_ms = 0;
  double row_ms = 0;
  std::map<std::string, PhaseResult> phases;
  std::ifstream file(HOLDERS_TRACE);
  std::string line;
  std::getline(file, line);
  for (int row = 0; std::getline(file, line); ++row) {
    const auto cells = split(line, ',');
    const auto number = [&](std::size_t cell) { return static_cast<double>(parse_integer(cells[cell]).value_or(0)); };
    card.now.uptime = from_seconds(number(0) / 1000);
    card.take(reading(number(2), number(3), number(4) / 1000));
    PhaseResult& phase = phases[std::string(cells[1])];
    const double joules = (number(4) / 1000 - kRestingWatts) * (number(0) - std::exchange(row_ms, number(0))) / 1000;
    phase.working_joules += joules;
    phase.works_at_end = card.work.working();
    for (const int pid : {0, 1}) phase.joules.at(pid) += joules * card.ratio(pid);
    if (row % rows_per_scan != 0) continue;
    const double span_ms = number(0) - std::exchange(scan_ms, number(0));
    for (const std::size_t pid : {0, 1}) {
      const double used_ms = number(6 + 3 * pid) - std::exchange(cpu_ms.at(pid), number(6 + 3 * pid));
      if (row > 0) holders[pid].cpu_cores = used_ms / span_ms;
      if (with_sm_percent) holders[pid].compute_ratio = number(7 + 3 * pid) / 100;
    }
    card.work.take_holders(holders, true, card.now);
  }
  return phases;
}

void expect_true_shares(bool with_sm_percent, int rows_per_scan, double least) {
  auto phases = replay(with_sm_percent, rows_per_scan);
  const auto share = [&](const char* name, int pid) {
    return phases[name].joules.at(pid) / phases[name].working_joules;
  };
  std::cout << "sm_percent " << with_sm_percent << ", rows a scan " << rows_per_scan << ": "
            << share("trainer_works", 0) << " " << share("trainer_works_server_polls", 0) << " "
            << share("server_works", 1) << " " << share("both_work", 0) << "\n";
  EXPECT_GE(share("trainer_works", 0), least);
  EXPECT_GE(share("trainer_works_server_polls", 0), least);
  EXPECT_GE(share("server_works", 1), least);
  EXPECT_NEAR(share("both_work", 0), 0.52, 0.1);
  for (const auto& [name, phase] : phases)
    EXPECT_EQ(phase.works_at_end, name.find("work") != std::string::npos) << name;
  EXPECT_EQ(phases.size(), 7);
}

TEST(HoldersTrace, TheWorkerGetsTheWorkingEnergy) {
  expect_true_shares(true, 1, 0.95);
  expect_true_shares(false, 1, 0.95);
}

// The phases last 14 s, so the second that a scan trails by is 7 % of one.
TEST(HoldersTrace, AScanEachSecondCostsAtMostThatSecond) {
  expect_true_shares(true, 5, 0.9);
  expect_true_shares(false, 5, 0.9);
}

}  // namespace
}  // namespace gpuwatt::work
