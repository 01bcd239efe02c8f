#include "collectors/wsl/busy_meter.hpp"

#include <gtest/gtest.h>

namespace gpuwatt {
namespace {

using std::chrono::seconds;

TEST(BusyMeter, GivesTheBusiestEngineFromTheSecondReading) {
  BusyMeter meter;
  EXPECT_EQ(meter.update({50'000'000, 0}, seconds(10)), std::nullopt);
  EXPECT_EQ(meter.update({52'000'000, 15'000'000}, seconds(12)), 75);
  EXPECT_EQ(meter.update({52'000'000, 15'000'000}, seconds(13)), 0);
  EXPECT_EQ(meter.update({62'300'000, 15'000'000}, seconds(14)), 100);
}

TEST(BusyMeter, GivesNothingAcrossAResetOrAChangeOfEngines) {
  BusyMeter meter;
  meter.update({9'000'000, 9'000'000}, seconds(1));
  EXPECT_EQ(meter.update({10'000'000, 10}, seconds(2)), std::nullopt);
  EXPECT_EQ(meter.update({11'000'000}, seconds(3)), std::nullopt);
  EXPECT_EQ(meter.update({}, seconds(4)), std::nullopt);
}

TEST(BusyMeter, DoesNotMeasureOverAnInstant) {
  BusyMeter meter;
  meter.update({0}, seconds(1));
  EXPECT_EQ(meter.update({4'000'000}, seconds(2)), 40);
  EXPECT_EQ(meter.update({4'009'000}, seconds(2) + std::chrono::milliseconds(1)), 40);
  EXPECT_EQ(meter.update({9'000'000}, seconds(3)), 50);
}

TEST(BusyMeter, ReadsALightLoadRightFromTheStartAndDropsAnOverrun) {
  BusyMeter meter;
  meter.update({0}, seconds(0));
  EXPECT_EQ(meter.update({500'000}, seconds(1)), 5);
  EXPECT_EQ(meter.update({30'500'000}, seconds(2)), std::nullopt);
}

}  // namespace
}  // namespace gpuwatt
