#include "daemon/control/setpoint.hpp"

#include <gtest/gtest.h>

namespace gpuwatt {
namespace {

/// A clock limit, to show that nothing here is particular to a cap. It reads 2500 and has a target of 1800.
class Setpoints : public testing::Test {
 protected:
  using State = Setpoint::State;

  Setpoints() {
    limit.observe(2500);
    limit.set_target(1800);
  }

  Setpoint::WriteResult write(const Result<std::optional<int>>& read_back) {
    EXPECT_TRUE(limit.needs_write());
    limit.begin_write(1800);
    EXPECT_EQ(limit.state(), State::writing);
    return limit.finish_write(1800, read_back, Setpoint::Cause::other, now);
  }

  static constexpr Setpoint::Rules kRules{"limit", "MHz", 30, false, true, 0s};
  Setpoint limit{kRules};
  Instant now;
};

TEST_F(Setpoints, IsWrittenOnceAndAgainWhenItIsLost) {
  EXPECT_FALSE(write({1800}).reapplied);
  EXPECT_EQ(limit.state(), State::in_force);
  limit.observe(2500);
  EXPECT_EQ(limit.state(), State::pending);
  EXPECT_TRUE(write({1800}).reapplied);
  limit.force_write();
  limit.set_target(1800);
  EXPECT_FALSE(write({1800}).reapplied);
  limit.set_target(std::nullopt);
  EXPECT_EQ(limit.state(), State::unmanaged);
}

TEST_F(Setpoints, IsReadBetweenRefusedWritesAndThenBacksOff) {
  for (int attempt = 0; attempt < 30; ++attempt) {
    EXPECT_FALSE(limit.pauses(now));
    EXPECT_EQ(write({2500}).first_failure, attempt == 0);
    limit.set_target(1800);
    EXPECT_EQ(limit.state(), State::awaiting_read_back);
    limit.observe(2500);
    EXPECT_EQ(limit.state(), State::refused);
  }
  EXPECT_EQ(limit.error().sentence(), "cannot set 1800 MHz: the driver took it, but the limit reads back as 2500 MHz");
  EXPECT_TRUE(limit.pauses(now));
  EXPECT_FALSE(limit.pauses(now + 10s));
}

TEST_F(Setpoints, ACardThatIsAwayHasNotRefused) {
  EXPECT_TRUE(write(Error{Fault::unavailable, "asleep"}).error);
  EXPECT_EQ(limit.unconfirmed(), 1800);
  limit.observe(2500);
  EXPECT_EQ(limit.state(), State::pending);
}

TEST_F(Setpoints, AClockLimitGivesUpAlthoughItReadsRight) {
  limit = Setpoint(Setpoint::kClockLimit);
  limit.observe(1800);
  for (int attempt = 0; attempt < 3; ++attempt) {
    EXPECT_TRUE(limit.given_up().empty());
    EXPECT_EQ(limit.fail("it is not obeyed", now), attempt == 0);
    limit.force_write();
    limit.set_target(1800);
    EXPECT_TRUE(write({1800}).forced);
    EXPECT_TRUE(limit.pauses(now + 4s));
  }
  limit.confirm(now + 1h);
  EXPECT_EQ(limit.given_up().sentence(), "3 attempts have failed: it is not obeyed");
  limit.start_over();
  EXPECT_TRUE(limit.given_up().empty());
}

}  // namespace
}  // namespace gpuwatt
