#include "daemon/accounting/shares.hpp"

#include <gtest/gtest.h>

#include "common/units.hpp"

namespace gpuwatt {
namespace {

Process rocm_holder(const std::string& user, std::int64_t gibibytes) {
  return {.name = "python3", .user = user, .vram_bytes = gibibytes * kGibibyte, .computes = true};
}

Process drm_holder(const std::string& user, std::int64_t gibibytes, double engine_ratio) {
  return {.name = "sway", .user = user, .vram_bytes = gibibytes * kGibibyte, .engine_ratio = engine_ratio};
}

double first_ratio(const std::vector<Process>& holders, std::optional<double> busy_percent) {
  return share_out(holders, busy_percent, {}).front().ratio;
}

TEST(Shares, ACompositorWithAsMuchMemoryIsNotChargedForTheTraining) {
  EXPECT_NEAR(first_ratio({drm_holder("ann", 1, 0.02), rocm_holder("bo", 1)}, 100), 0.02, 0.01);
  EXPECT_NEAR(first_ratio({drm_holder("ann", 1, 0), rocm_holder("bo", 1)}, std::nullopt), 0, 0.01);
}

TEST(Shares, EngineTimeCountsBeforeMemory) {
  EXPECT_NEAR(first_ratio({drm_holder("ann", 1, 0.6), drm_holder("bo", 20, 0.2)}, 80), 0.75, 0.01);
  // A model that only stays loaded during a game.
  EXPECT_NEAR(first_ratio({rocm_holder("ann", 20), drm_holder("bo", 4, 0.9)}, 90), 0, 0.01);
}

TEST(Shares, MemoryDecidesWhereThereIsNothingElse) {
  EXPECT_DOUBLE_EQ(first_ratio({rocm_holder("ann", 3), rocm_holder("bo", 1)}, 100), 0.75);
  EXPECT_DOUBLE_EQ(first_ratio({rocm_holder("ann", 3), drm_holder("bo", 1, 0)}, 0), 0.75);
  EXPECT_DOUBLE_EQ(first_ratio({rocm_holder("ann", 0), rocm_holder("bo", 0)}, 100), 0.5);
}

TEST(Shares, TheWorkersOfOneJobAreOneExactShare) {
  const auto shares = share_out(std::vector{rocm_holder("ann", 3), rocm_holder("ann", 1)}, 100, {});
  ASSERT_EQ(shares.size(), 1);
  EXPECT_EQ(shares[0].ratio, 1);
  EXPECT_TRUE(shares[0].estimated.none());
}

TEST(Shares, ARunWhoseReporterIsNotKnownCountsOnlyIfItIsAlone) {
  Process holder = rocm_holder("ann", 1);
  holder.origin.launcher_pid = 70;
  const auto job_among = [&](const std::vector<LiveJob>& runs) {
    return share_out({&holder, 1}, 100, runs)[0].account.job;
  };
  EXPECT_EQ(job_among({{.id = 1, .name = "a"}, {.id = 2, .name = "b", .reporter_pid = 70}}), "run:2/b");
  EXPECT_EQ(job_among({{.id = 1, .name = "a"}, {.id = 2, .name = "b", .reporter_pid = 71}}), "run:1/a");
  EXPECT_EQ(job_among({{.id = 1, .name = "a"}, {.id = 2, .name = "b"}}), "");
}

}  // namespace
}  // namespace gpuwatt
