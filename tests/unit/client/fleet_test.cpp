#include <gtest/gtest.h>

#include <random>

#include "client/jobs.hpp"
#include "client/policies.hpp"

namespace gpuwatt {
namespace {

TEST(DivideWatts, LosesNoWattAndKeepsEachShareInItsRange) {
  std::mt19937_64 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  const auto up_to = [&](std::int64_t most) { return std::uniform_int_distribution<std::int64_t>(0, most)(random); };
  for (int round = 0; round < 2000; ++round) {
    std::vector<BudgetRange> ranges(1 + up_to(9));
    BudgetRange all;
    for (BudgetRange& range : ranges) {
      range = {1 + up_to(2000), up_to(1) * up_to(700)};
      all = {all.floor_watts + range.floor_watts, all.spare_watts + range.spare_watts};
    }
    const std::int64_t watts = all.floor_watts + up_to(all.spare_watts + 100);
    const auto shares = divide_watts(watts, ranges);
    std::int64_t sum = 0;
    for (std::size_t i = 0; i < ranges.size(); ++i) {
      sum += shares.at(i);
      ASSERT_GE(shares[i], ranges[i].floor_watts);
      ASSERT_TRUE(watts > all.floor_watts + all.spare_watts ||
                  shares[i] <= ranges[i].floor_watts + ranges[i].spare_watts);
    }
    ASSERT_EQ(sum, watts);
  }
}

TEST(JobLength, IsUnknownWhereTheClockSteppedBack) {
  Job job;
  job.started = WallTime(100h);
  EXPECT_EQ(job_length(job, WallTime(101h)), 1h);
  EXPECT_EQ(job_length(job, WallTime(98h)), std::nullopt);
  job.state = JobState::lost;
  EXPECT_EQ(job_length(job, WallTime(101h)), std::nullopt);
  job.ended = WallTime(98h);
  EXPECT_EQ(job_length(job, WallTime(101h)), std::nullopt);
}

TEST(EnergySum, TakesACurrencyInAnyLetterCase) {
  EnergySum sum;
  sum.add(1, 0.5, "EUR", false);
  sum.add(2, 1.0, "eur", false);
  EXPECT_EQ(sum.text(), "3.000 kWh, 1.50 EUR");
}

}  // namespace
}  // namespace gpuwatt
