#include "daemon/policy/allocation.hpp"

#include <gtest/gtest.h>

namespace gpuwatt {
namespace {

constexpr Demand kBusy{210, 300, true};
constexpr Demand kIdle{210, 300, false};

TEST(Budget, IdleCardsLendAndBusyOnesShareEvenly) {
  const std::vector<BudgetGroup> supply{{520, {0, 1}}};
  EXPECT_EQ(allocate({kBusy, kIdle}, supply), (std::vector{300, 220}));
  EXPECT_EQ(allocate({kBusy, kBusy}, supply), (std::vector{260, 260}));
  EXPECT_EQ(allocate({{210, 230, true}, kBusy}, supply), (std::vector{230, 290}));
}

TEST(Budget, GroupsMayOverlap) {
  EXPECT_EQ(allocate({kBusy, kBusy, kBusy}, {{450, {0, 1}}, {740, {0, 1, 2}}}), (std::vector{225, 225, 290}));
}

TEST(Budget, CardsStayAtTheirFloorsWhenItIsUnreachable) {
  EXPECT_EQ(allocate({kBusy, kBusy, kBusy}, {{400, {0, 1}}}), (std::vector{210, 210, 300}));
}

TEST(Budget, AnUnknownCardLeavesNoRoom) {
  const BudgetGroup supply{520, {0, 1}};
  EXPECT_TRUE(supply.holds({300, 220}));
  EXPECT_FALSE(supply.holds({300, 221}));
  EXPECT_FALSE(supply.holds({211, std::nullopt}));
}

}  // namespace
}  // namespace gpuwatt
