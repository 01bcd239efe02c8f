#include "daemon/accounting/shares.hpp"

#include <gtest/gtest.h>

namespace gpuwatt {
namespace {

Process holder_of(const std::string& user, int pid = 100) {
  return {.pid = pid, .name = "python3", .user = user, .computes = true};
}

std::string job_among(const Process& holder, const std::vector<LiveJob>& runs) {
  return share_out({.parts = {{&holder, 1}}}, "card", runs)[0].account.job;
}

TEST(Shares, TheWorkersOfOneJobAreOneExactShare) {
  const Process first = holder_of("ann", 1);
  const Process second = holder_of("ann", 2);
  const auto shares = share_out({.parts = {{&first, 0.75}, {&second, 0.25}}}, "card", {});
  ASSERT_EQ(shares.size(), 1);
  EXPECT_EQ(shares[0].ratio, 1);
  EXPECT_TRUE(shares[0].estimated.none());
}

TEST(Shares, AreEstimatesWhereTheHoldersDifferOrSomeAreUnseen) {
  const Process ann = holder_of("ann");
  const Process bo = holder_of("bo");
  EXPECT_EQ(share_out({.parts = {{&ann, 0.5}, {&bo, 0.5}}}, "card", {})[0].estimated, Groupings("001"));
  EXPECT_TRUE(share_out({.parts = {{&ann, 0.5}}, .idle_ratio = 0.5}, "card", {})[0].estimated.all());
  EXPECT_TRUE(share_out({.parts = {{&ann, 1}}, .uncertain = true}, "card", {})[0].estimated.all());
}

TEST(Shares, ARunWhoseReporterIsNotKnownCountsOnlyIfItIsAloneOnTheCard) {
  Process holder = holder_of("ann");
  holder.origin.launcher_pid = 70;
  const LiveJob a{.id = 1, .name = "a", .gpus = {"card"}};
  EXPECT_EQ(job_among(holder, {a, {.id = 2, .name = "b", .reporter_pid = 70}}), "run:2/b");
  EXPECT_EQ(job_among(holder, {a, {.id = 2, .name = "b", .reporter_pid = 71}}), "run:1/a");
  EXPECT_EQ(job_among(holder, {a, {.id = 2, .name = "b", .gpus = {"card"}}}), "");
  EXPECT_EQ(job_among(holder, {{.id = 2, .name = "b", .gpus = {"another"}}}), "");
  EXPECT_EQ(job_among(holder_of("ann"), {a}), "");
}

TEST(Shares, AJobCanClaimOnlyItsOwnUsersProcess) {
  const auto claim_of = [](const char* user) {
    return LiveJob{.id = 1, .name = "a", .user = user, .reporter_pid = 70, .followed_pid = 100};
  };
  EXPECT_EQ(job_among(holder_of("ann"), {claim_of("ann")}), "run:1/a");
  EXPECT_EQ(job_among(holder_of("ann"), {claim_of("bo")}), "");
}

}  // namespace
}  // namespace gpuwatt
