#include "daemon/control/reconciler.hpp"

#include <gtest/gtest.h>

namespace gpuwatt {
namespace {

/// A clock limit, to show that nothing here is particular to a cap. It reads 2500 and has a target of 1800.
class Setpoint : public testing::Test {
 protected:
  using State = Reconciler::State;

  Setpoint() {
    limit.observe(2500);
    limit.set_target(1800, false);
  }

  Reconciler::Outcome write(const Result<std::optional<int>>& read_back) {
    EXPECT_TRUE(limit.needs_write());
    limit.begin_write(1800);
    EXPECT_EQ(limit.state(), State::writing);
    return limit.finish_write(1800, read_back, Reconciler::Cause::other, now);
  }

  Reconciler limit{"limit", "MHz"};
  Instant now;
};

TEST_F(Setpoint, IsWrittenOnceAndAgainWhenItIsLost) {
  EXPECT_FALSE(write({1800}).reapplied);
  EXPECT_EQ(limit.state(), State::in_force);
  limit.observe(2500);
  EXPECT_EQ(limit.state(), State::pending);
  EXPECT_TRUE(write({1800}).reapplied);
  limit.set_target(1800, true);
  EXPECT_FALSE(write({1800}).reapplied);
  limit.set_target(std::nullopt, false);
  EXPECT_EQ(limit.state(), State::unmanaged);
}

TEST_F(Setpoint, IsReadBetweenRefusedWritesAndThenBacksOff) {
  for (int attempt = 0; attempt < 30; ++attempt) {
    EXPECT_FALSE(limit.backing_off(now));
    EXPECT_EQ(write({2500}).first_refusal, attempt == 0);
    limit.set_target(1800, false);
    EXPECT_EQ(limit.state(), State::awaiting_read_back);
    limit.observe(2500);
    EXPECT_EQ(limit.state(), State::refused);
  }
  EXPECT_EQ(limit.error(), "cannot set 1800 MHz: the driver took it, but the limit reads back as 2500 MHz");
  EXPECT_TRUE(limit.backing_off(now));
  EXPECT_FALSE(limit.backing_off(now + 10s));
}

TEST_F(Setpoint, ACardThatIsAwayHasNotRefused) {
  EXPECT_TRUE(write(Error{Fault::unavailable, "asleep"}).error);
  EXPECT_EQ(limit.unconfirmed(), 1800);
  limit.observe(2500);
  EXPECT_EQ(limit.state(), State::pending);
}

}  // namespace
}  // namespace gpuwatt
