#include "daemon/work/job_watch.hpp"

#include <gmock/gmock.h>

#include <random>

#include "protocol/codec.hpp"
#include "tests/unit/daemon/work/test_card.hpp"

namespace gpuwatt::work {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr Duration kStep = 10s;
constexpr JobTiming kTiming{.interval = kStep};

/// A card and the watch on it, at the default timing.
struct Box {
  void step(const Sample& sample, const std::vector<Process>& holders) {
    card.now = card.now + kStep;
    card.take(sample);
    card.work.take_holders(holders, true, card.now);
    watch.take_energy(card.work.split(), *sample.power_watts * to_seconds(kStep));
    const std::array cards{CardHolders{&card.gpu, answers, false, card.work.holders()}};
    const auto is_reported = [](const Process& holder, const Gpu&) { return holder.origin.launcher_pid != 0; };
    for (const auto& [type, launch] : watch.step(cards, is_reported, card.now)) {
      told.push_back(fmt::format("{} {}", type, launch.job.name));
      last = launch.job;
    }
  }
  void run(Duration span, const Sample& sample, const std::vector<Process>& holders) {
    for (Duration done{}; done < span; done += kStep) step(sample, holders);
  }
  void restart(Duration down) {
    std::vector<Launch> saved;
    watch.for_each([&](const Launch& launch) { saved.push_back(decode<Launch>(encode(launch))); });
    watch = JobWatch(kTiming, saved);
    card.work = {};
    card.now = card.now + down;
  }

  TestCard card;
  bool answers = true;
  JobWatch watch{kTiming};
  std::vector<std::string> told;
  Job last;
};

const Process kTrainer = rocm_process(1, "train.py", 8, 1);
const Process kSleepingTrainer = rocm_process(1, "train.py", 8, 0);

TEST(JobWatch, ALongRunIsRecordedFromItsStartWithItsEnergy) {
  Box box;
  const WallTime started = box.card.now.wall + kStep;
  box.run(3min, kResting, {kTrainer});
  box.run(1h, kTraining, {kTrainer});
  box.run(1min, kResting, {});
  EXPECT_THAT(box.told, ElementsAre("job_started train.py", "job_ended train.py"));
  EXPECT_EQ(box.last.started, started);
  EXPECT_EQ(box.last.ended, started + 63min - kStep);
  EXPECT_NEAR(box.last.energy_joules.value_or(0), 170 * 15 + 3600 * 295, 1);
  EXPECT_EQ(std::tuple(box.last.kind, box.last.state, box.last.user, box.last.estimated),
            std::tuple(JobKind::observed, JobState::ended, OptionalText("ann"), false));
}

TEST(JobWatch, ShortAndReportedRunsAreNoJobs) {
  Box box;
  box.run(9min, kTraining, {kTrainer});
  Process wrapped = rocm_process(2, "wrapped.py", 8, 1);
  wrapped.origin.launcher_pid = 70;
  box.run(1h, kTraining, {wrapped});
  box.run(1min, kResting, {});
  EXPECT_THAT(box.told, IsEmpty());
}

TEST(JobWatch, ALaunchWorksWhileAnyOfItsRanksDoes) {
  Box box;
  Process other_rank = rocm_process(2, "train.py", 8, 1);
  other_rank.origin = kTrainer.origin;
  box.run(20min, kTraining, {kTrainer, other_rank});
  box.run(20min, kTraining, {kSleepingTrainer, other_rank});
  box.run(20min, kTraining, {other_rank});
  box.run(1min, kResting, {});
  EXPECT_THAT(box.told, ElementsAre("job_started train.py", "job_ended train.py"));
  EXPECT_FALSE(box.last.estimated);
}

TEST(JobWatch, ARestartSplitsNothingAndRepeatsNothing) {
  Box box;
  const WallTime started = box.card.now.wall + kStep;
  box.run(6min, kTraining, {kTrainer});
  box.restart(1min);
  box.run(6min, kTraining, {kTrainer});
  box.run(15min, kResting, {kSleepingTrainer});
  box.restart(1min);
  box.run(15min, kResting, {kSleepingTrainer});
  const WallTime last_seen = box.card.now.wall;
  box.restart(5h);
  box.run(1min, kResting, {});
  EXPECT_THAT(box.told, ElementsAre("job_started train.py", "job_idle train.py", "job_ended train.py"));
  EXPECT_EQ(std::tuple(box.last.started, box.last.ended), std::tuple(started, last_seen));
  EXPECT_EQ(box.last.unmeasured_seconds, 140);
}

TEST(JobWatch, ASuspendAResetAndAClockThatIsSetRaiseNothing) {
  Box box;
  box.run(20min, kTraining, {kTrainer});
  box.card.now = box.card.now + 8h;
  box.run(1min, kResting, {kSleepingTrainer});
  box.answers = false;
  box.run(40s, kResting, {});
  box.answers = true;
  box.card.now.wall -= 20h;
  box.run(20min, kTraining, {kTrainer});
  box.run(1min, kResting, {});
  EXPECT_THAT(box.told, ElementsAre("job_started train.py", "job_ended train.py"));
  EXPECT_EQ(box.last.ended, box.last.started + 8h + 41min + 30s);
}

TEST(JobWatch, AServerThatRestsOftenIsAnnouncedOnce) {
  Box box;
  for (int batch = 0; batch < 10; ++batch) {
    box.run(20min, kTraining, {rocm_process(1, "serve.py", 8, 1)});
    box.run(30min, kRestingAtFullLoad, {rocm_process(1, "serve.py", 8, 0)});
  }
  EXPECT_THAT(box.told, ElementsAre("job_started serve.py", "job_idle serve.py", "job_resumed serve.py"));
}

/// A trainer starts after 6 hours. It saves a checkpoint for 3 minutes in each hour and evaluates on the CPU for 8 in
/// each 6, hangs in a kernel for an hour on the second day, sleeps for 3 on the fourth, and dies on the sixth.
struct TrainerWeek {
  explicit TrainerWeek(Duration time)
      : holds(time >= 6h && time < 130h),
        hangs(time >= 40h + 30min && time < 41h + 30min),
        sleeps(time >= 90h + 30min && time < 93h + 30min),
        works(holds && !hangs && !sleeps && time % 1h >= 3min && time % 6h >= 8min) {}

  bool holds, hangs, sleeps, works;
};

void expect_a_quiet_week(double server_resting_cores, unsigned seed) {
  SCOPED_TRACE(seed);
  Box box;
  std::mt19937 random(seed);
  const auto steps = [&](int least, int most) { return kStep * std::uniform_int_distribution(least, most)(random); };
  Duration burst_ends{};
  Duration next_burst = 20min;
  for (Duration time{}; time < 7 * 24h; time += kStep) {
    if (time >= next_burst) {
      burst_ends = time + steps(1, 12);
      next_burst = burst_ends + steps(18, 360);
    }
    const TrainerWeek trainer(time);
    const bool serves = time < burst_ends;
    const bool plays_video = time % 24h >= 19h && time % 24h < 22h;
    std::vector holders{rocm_process(2, "serve.py", 20, serves ? 1 : server_resting_cores),
                        drm_process(3, "sway", 1, 0.03)};
    if (plays_video) holders.push_back(drm_process(4, "firefox", 1, 0.25));
    if (trainer.holds) holders.push_back(trainer.sleeps ? kSleepingTrainer : kTrainer);
    // The load and the engine time are read at different moments.
    Sample sample = plays_video ? reading(std::uniform_int_distribution(15, 45)(random), 6, 45) : kResting;
    if (trainer.hangs) sample = kRestingAtFullLoad;
    box.step(trainer.works || serves ? kTraining : sample, holders);
  }
  EXPECT_THAT(box.told, ElementsAre("job_started train.py", "job_idle train.py", "job_resumed train.py",
                                    "job_idle train.py", "job_resumed train.py", "job_ended train.py"));
}

TEST(JobWatch, AWeekBesideAServerThatSleepsHasEachTrueAlertOnceAndNoOther) {
  for (unsigned seed = 21; seed < 25; ++seed) expect_a_quiet_week(0, seed);
}

TEST(JobWatch, SoHasAWeekBesideAServerThatPolls) {
  for (unsigned seed = 21; seed < 25; ++seed) expect_a_quiet_week(1, seed);
}

}  // namespace
}  // namespace gpuwatt::work
