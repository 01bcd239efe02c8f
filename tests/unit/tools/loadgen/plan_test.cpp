#include "tools/loadgen/plan.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "common/units.hpp"
#include "tools/loadgen/kernel_interface.hpp"
#include "tools/loadgen/kernel_source.hpp"

namespace gpuwatt::loadgen {
namespace {

TEST(PlanTest, CountsWorkAsPeopleDo) {
  EXPECT_DOUBLE_EQ(plan_workload("matrix", 8 * kGibibyte)->work_per_round, 1.099511627776);
  EXPECT_DOUBLE_EQ(plan_workload("memory", 8 * kGibibyte)->work_per_round, 4.294967296);
}

TEST(PlanTest, TrainDoesSixOperationsAParameterAndToken) {
  const auto plan = plan_workload("train", 8 * kGibibyte);
  double operations = 0;
  for (const auto& round : plan->rounds) {
    for (const auto& operation : round) operations += 2.0 * operation.out.values * operation.depth;
  }
  const double parameters = 12 * (4 * 768 * 768 + 3 * 768 * 2048);
  EXPECT_DOUBLE_EQ(plan->work_per_round * 12, 8192);
  EXPECT_DOUBLE_EQ(operations, 6 * parameters * 8192);
}

TEST(PlanTest, ShrinksToFreeMemoryAndSaysSo) {
  for (const auto workload : kWorkloadNames) {
    const auto full = plan_workload(workload, 6 * kGibibyte);
    EXPECT_EQ(full->size, plan_workload(workload, 192 * kGibibyte)->size);
    const auto small = plan_workload(workload, 500 * kMebibyte);
    ASSERT_TRUE(small);
    EXPECT_LE(small->bytes(), 375 * kMebibyte);
    EXPECT_EQ(small->notes.size(), full->notes.size() + 1);
    EXPECT_NE(plan_workload(workload, 1000).error().message().find("free VRAM"), std::string::npos);
  }
}

TEST(PlanTest, RandomValuesAreCentredAndNeverZero) {
  double sum = 0;
  double squares = 0;
  constexpr unsigned kCount = 300'000;
  for (unsigned index = 0; index < kCount; ++index) {
    const float value = kernel::random_value(1, index);
    ASSERT_NE(value, 0);
    sum += value;
    squares += value * value;
  }
  EXPECT_NEAR(sum / kCount, 0, 0.01);
  EXPECT_NEAR(squares / kCount, 2.0 / 3, 0.01);
}

TEST(PlanTest, ChoosesUnitsByArchitecture) {
  EXPECT_EQ(best_units("gfx1151"), MatrixUnits::rdna3);
  EXPECT_EQ(best_units("gfx1200:xnack-"), MatrixUnits::rdna4);
  EXPECT_EQ(best_units("sm_120"), MatrixUnits::mma);
  for (const char* other : {"gfx1032", "gfx942:sramecc+:xnack-", "gfx1250", "sm_75", "sm_", ""}) {
    EXPECT_EQ(best_units(other), MatrixUnits::portable) << other;
  }
}

}  // namespace
}  // namespace gpuwatt::loadgen
