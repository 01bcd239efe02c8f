#include "daemon/policy/schedule.hpp"

#include <gtest/gtest.h>

namespace gpuwatt {
namespace {

Schedule window(const char* days, const char* from, const char* to) {
  return {*parse_weekdays(days), *parse_time_of_day(from), *parse_time_of_day(to), *parse_zone("Europe/Berlin")};
}

/// "on until <UTC time>" or "off until <UTC time>".
std::string phase(const Schedule& schedule, const char* time) {
  const auto found = phase_at(schedule, *parse_time(time, {}), cctz::utc_time_zone());
  return std::string(found.active ? "on" : "off") +
         (found.until ? " until " + format_time(*found.until).substr(5, 11) : "");
}

TEST(Schedule, TakesDaysAndTimesAsPeopleWriteThem) {
  for (const char* days : {"Weekdays", "Monday to Friday", "MON – FRI", "mon, tue wed;thu and fri"})
    EXPECT_EQ(*parse_weekdays(days), *parse_weekdays("mon-fri")) << days;
  EXPECT_EQ(*parse_weekdays("weekend"), *parse_weekdays("sat,sun"));
  EXPECT_EQ(*parse_time_of_day("9:30 PM"), 21h + 30min);
  EXPECT_EQ(*parse_time_of_day("12am"), 0h);
  EXPECT_EQ(*parse_time_of_day("09:00:00"), 9h);
  EXPECT_FALSE(parse_time_of_day("13pm"));
}

TEST(Schedule, StartsOnItsEdgeAndEndsBeforeTheOther) {
  const auto office = window("mon-fri", "09:00", "18:00");  // 25 December 2026 is a Friday.
  EXPECT_EQ(phase(office, "2026-12-25T08:59:59.999+01:00"), "off until 12-25T08:00");
  EXPECT_EQ(phase(office, "2026-12-25T09:00:00+01:00"), "on until 12-25T17:00");
  EXPECT_EQ(phase(office, "2026-12-25T18:00:00+01:00"), "off until 12-28T08:00");
}

TEST(Schedule, AWindowOverMidnightBelongsToTheDayOnWhichItStarts) {
  const auto night = window("fri", "22:00", "07:00");
  EXPECT_EQ(phase(night, "2026-12-25T03:00:00+01:00"), "off until 12-25T21:00");
  EXPECT_EQ(phase(night, "2026-12-26T03:00:00+01:00"), "on until 12-26T06:00");
  EXPECT_EQ(phase(night, "2026-12-26T23:00:00+01:00"), "off until 01-01T21:00");
}

TEST(Schedule, WholeDaysJoinUp) {
  EXPECT_EQ(phase(window("sat,Sunday", "00:00", "24:00"), "2026-12-26T12:00:00Z"), "on until 12-27T23:00");
  EXPECT_EQ(phase(window("tue-mon", "00:00", "24:00"), "2026-12-26T12:00:00Z"), "on");
}

TEST(Schedule, AnEdgeInASkippedHourFallsAtTheChange) {
  const auto early = window("sun", "02:30", "04:00");
  EXPECT_EQ(phase(early, "2027-03-28T01:59:00+01:00"), "off until 03-28T01:00");
  EXPECT_EQ(phase(early, "2027-03-28T03:00:00+02:00"), "on until 03-28T02:00");
}

TEST(Schedule, ARepeatedHourDoesNotReopenAWindow) {
  const auto early = window("sun", "01:00", "02:30");
  EXPECT_EQ(phase(early, "2026-10-25T02:15:00+02:00"), "on until 10-25T00:30");
  EXPECT_EQ(phase(early, "2026-10-25T02:15:00+01:00"), "off until 11-01T00:00");
}

TEST(Schedule, RefusesWhatItCannotRead) {
  for (const char* days : {"", "mo", "mon-", "mon-wed-fri", "workdays"}) EXPECT_FALSE(parse_weekdays(days)) << days;
  for (const char* time : {"9", "9:5", "24:01", "12:60", "0am", "-1:00"}) EXPECT_FALSE(parse_time_of_day(time)) << time;
  for (const char* zone : {"", "Mars/Olympus", "/etc/localtime", "../zoneinfo/UTC"})
    EXPECT_FALSE(parse_zone(zone)) << zone;
}

TEST(Schedule, ASeasonRunsOverTheNewYearAndKeepsANightThatBeganInIt) {
  for (const char* months : {"November to February", "nov,dec,jan,feb", "11-2", "01-02; 11-12"})
    EXPECT_EQ(*parse_months(months), *parse_months("nov-feb")) << months;
  for (const char* months : {"", "ju", "0-3", "13", "summer", "mon"}) EXPECT_FALSE(parse_months(months)) << months;
  const auto phase = [](const Schedule& schedule, const char* time) {
    const auto found = phase_at(schedule, *parse_time(time, {}), cctz::utc_time_zone());
    return std::pair(found.active, format_time(found.until.value()).substr(0, 13));
  };
  Schedule winter{.months = *parse_months("nov-feb")};
  EXPECT_EQ(phase(winter, "2026-11-02T12:00:00Z"), std::pair(true, std::string("2027-03-01T00")));
  EXPECT_EQ(phase(winter, "2027-03-01T00:00:00Z"), std::pair(false, std::string("2027-11-01T00")));
  winter.from = 22h;
  winter.to = 6h;
  EXPECT_EQ(phase(winter, "2027-03-01T03:00:00Z"), std::pair(true, std::string("2027-03-01T06")));
}

}  // namespace
}  // namespace gpuwatt
