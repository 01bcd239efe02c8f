#include "common/time_input.hpp"

#include <gmock/gmock.h>

namespace gpuwatt {
namespace {

/// At 10:30 on Friday 25 December 2026, an hour east of Greenwich.
std::string typed(std::string_view text) {
  const auto time = parse_typed_time(text, *parse_time("2026-12-25T09:30:00Z", {}), cctz::fixed_time_zone(1h));
  return time ? format_time(*time) : time.error().message();
}

TEST(TypedTime, ADayIsItsLocalMidnight) {
  for (const char* text : {"Yesterday", "THU", "thursday", "2026-12-24", "2026/12/24", "2026.12.24", "20261224",
                           "24.12.2026", "24/12/2026", "12/24/2026", "24-12-2026", "24 Dec 2026", "24-Dec-2026",
                           "December 24, 2026", "dec 24", " 24 december "}) {
    EXPECT_EQ(typed(text), "2026-12-23T23:00:00.000Z") << text;
  }
  for (const char* text : {"2026-03", "2026-3-1", "March 2026", "1.3.2026"}) {
    EXPECT_EQ(typed(text), "2026-02-28T23:00:00.000Z") << text;
  }
  EXPECT_EQ(typed("Friday"), typed("today"));
  EXPECT_EQ(typed("31 Dec"), "2025-12-30T23:00:00.000Z");
}

TEST(TypedTime, ATimeOfDayIsLocalUnlessItHasAnOffset) {
  for (const char* text :
       {"8:30", "8:30 AM", "today 08:30", "2026-12-25 08:30", "2026-12-25T08:30:00", "Dec 25, 2026 8:30am",
        "2026-12-25t07:30z", "2026-12-25 07:30 UTC", "2026-12-25T02:30:00-05:00", "2026-12-25T13:00:00.000 05:30",
        "1798183800", "2 Hours AGO", "-2h", "2h", "now-2h"}) {
    EXPECT_EQ(typed(text), "2026-12-25T07:30:00.000Z") << text;
  }
  EXPECT_EQ(typed("Tomorrow"), "2026-12-25T23:00:00.000Z");
  EXPECT_EQ(typed("this month"), "2026-11-30T23:00:00.000Z");
  EXPECT_EQ(typed("Last Month"), "2026-10-31T23:00:00.000Z");
  EXPECT_EQ(typed("November"), "2026-10-31T23:00:00.000Z");
  EXPECT_EQ(typed("2026-12-24 24:00"), "2026-12-24T23:00:00.000Z");
  EXPECT_EQ(typed("yesterday 2pm"), "2026-12-24T13:00:00.000Z");
  EXPECT_EQ(typed("NOW"), "2026-12-25T09:30:00.000Z");
}

TEST(TypedTime, WhatIsAmbiguousOrImpossibleIsNamed) {
  EXPECT_THAT(typed("03/04/2026"), testing::HasSubstr("the day or the month first"));
  EXPECT_THAT(typed("2 months ago"), testing::HasSubstr("differ in length"));
  EXPECT_THAT(typed("1798189200000"), testing::HasSubstr("milliseconds"));
  for (const char* text : {"", "soon", "2026-02-30", "24.12.26", "25:00", "today 9", "99999999999-01-01"}) {
    EXPECT_THAT(typed(text), testing::HasSubstr("is not a time")) << text;
  }
}

}  // namespace
}  // namespace gpuwatt
