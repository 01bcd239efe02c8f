#include "common/time_input.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "common/text.hpp"

namespace gpuwatt {
namespace {

constexpr std::size_t kLongestTimeText = 64;
constexpr int kFirstYear = 1970;
constexpr int kLastYear = 2200;

/// The whole of `text` as a civil time in a format of cctz, whose white space may be missing.
std::optional<cctz::civil_second> scan_civil(const char* format, const std::string& text) {
  cctz::time_point<cctz::seconds> time;
  if (!cctz::parse(format, text, cctz::utc_time_zone(), &time)) return std::nullopt;
  const cctz::civil_second civil = cctz::convert(time, cctz::utc_time_zone());
  return civil.year() >= kFirstYear && civil.year() <= kLastYear ? std::optional(civil) : std::nullopt;
}

constexpr int kHalfYearDays = 183;

/// What the names of days are counted from.
struct Calendar {
  cctz::civil_day today;
  std::optional<cctz::civil_day> coming_from;  ///< Without it a name means the latest such day up to today.
};

/// "25 dec" or "november".
std::optional<cctz::civil_day> day_without_year(const std::string& text, const Calendar& calendar) {
  const auto& [today, coming_from] = calendar;
  const auto first_year = coming_from.value_or(today).year();
  for (const auto year : {first_year, first_year + (coming_from ? 1 : -1)}) {
    for (const char* format : {"%Y/%d %b", "%Y/%b %d", "%Y/%b"}) {
      const auto day = scan_civil(format, fmt::format("{}/{}", year, text));
      if (day && (coming_from ? *day >= *coming_from : *day <= today)) return cctz::civil_day(*day);
    }
  }
  return std::nullopt;
}

/// "yesterday", "last month" or "mon".
std::optional<cctz::civil_day> named_day(std::string text, Calendar calendar) {
  constexpr std::array<std::string_view, 7> kWeekdays{"monday", "tuesday",  "wednesday", "thursday",
                                                      "friday", "saturday", "sunday"};
  const cctz::civil_day today = calendar.today;
  if (text == "today") return today;
  if (text == "yesterday") return today - 1;
  if (text == "tomorrow") return today + 1;
  if (text == "this month") return cctz::civil_month(today);
  if (text == "last month") return cctz::civil_month(today) - 1;
  if (text == "next month") return cctz::civil_month(today) + 1;
  if (text.starts_with("last ")) {
    text.erase(0, text.find(' ') + 1);
    calendar = {today - 1};
  }
  for (std::size_t day = 0; day < kWeekdays.size(); ++day) {
    if (text.size() < 3 || !kWeekdays[day].starts_with(text)) continue;
    const auto weekday = static_cast<cctz::weekday>(day);
    return calendar.coming_from ? cctz::next_weekday(*calendar.coming_from - 1, weekday)
                                : cctz::prev_weekday(calendar.today + 1, weekday);
  }
  return std::nullopt;
}

/// No day, if the text is none; an error, if it could be either of two.
Result<std::optional<cctz::civil_day>> parse_day(std::string text, const Calendar& calendar) {
  using Day = std::optional<cctz::civil_day>;
  std::erase(text, ',');
  if (const auto day = named_day(text, calendar)) return day;
  if (const auto day = day_without_year(text, calendar)) {
    if (!calendar.coming_from || *day - *calendar.coming_from < kHalfYearDays) return day;
    return bad_input(
        fmt::format("{} could be in {} or in {}: give the year", quote(text), day->year() - 1, day->year()));
  }
  for (const char* format : {"%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%E4Y%m%d", "%Y-%m", "%d.%m.%Y", "%d %b %Y",
                             "%d-%b-%Y", "%b %Y", "%b %d %Y"}) {
    if (const auto day = scan_civil(format, text)) return Day(*day);
  }
  std::replace(text.begin(), text.end(), '-', '/');
  const auto day_first = scan_civil("%d/%m/%Y", text);
  const auto month_first = scan_civil("%m/%d/%Y", text);
  if (day_first && month_first && day_first != month_first) {
    return bad_input(
        fmt::format("{} could have the day or the month first: write the year first, as in 2026-12-25", quote(text)));
  }
  if (day_first) return Day(*day_first);
  return month_first ? Day(*month_first) : Day();
}

/// A time of day, with or without an offset, on `day`.
std::optional<WallTime> parse_clock(const std::string& text, cctz::civil_day day, const cctz::time_zone& zone) {
  if (text == "24:00") return cctz::convert(day + 1, zone);
  const std::string stamp = fmt::format("{}-{}-{} {}", day.year(), day.month(), day.day(), text);
  for (const char* clock : {"%H:%M", "%H:%M:%E*S", "%I %p", "%I:%M %p", "%I:%M:%S %p"}) {
    for (const std::string_view offset : {"", " %Ez", " z", " utc", " gmt"}) {
      WallTime time;
      const cctz::time_zone in = offset.empty() ? zone : cctz::utc_time_zone();
      if (cctz::parse(fmt::format("%Y-%m-%d {}{}", clock, offset), stamp, in, &time)) return time;
    }
  }
  return std::nullopt;
}

/// Tries each place where the day could end and the time of day begin.
Result<std::optional<WallTime>> parse_day_and_clock(const std::string& text, const Calendar& calendar,
                                                    const cctz::time_zone& zone) {
  if (const auto time = parse_clock(text, calendar.today, zone)) return time;
  for (std::size_t end = 1; end <= text.size(); ++end) {
    const bool whole = end == text.size();
    if (!whole && text[end] != ' ' && text[end] != 't') continue;
    const auto day = parse_day(text.substr(0, end), calendar);
    // What follows may be the year that it lacks.
    if (!day && (whole || parse_clock(text.substr(end + 1), calendar.today, zone))) return day.error();
    if (!day || !*day) continue;
    if (whole) return std::optional<WallTime>(cctz::convert(**day, zone));
    if (const auto time = parse_clock(text.substr(end + 1), **day, zone)) return time;
  }
  return std::optional<WallTime>();
}

cctz::civil_day local_day(WallTime time, const cctz::time_zone& zone) {
  return cctz::civil_day(cctz::convert(time, zone));
}

Result<WallTime> parse_in_calendar(std::string_view text, WallTime now, const cctz::time_zone& zone,
                                   const Calendar& calendar) {
  text = trim(text);
  const std::string lower = to_lower(text);
  if (lower == "now") return now;
  if (lower.ends_with("ago")) return parse_time(fmt::format("-{}", text.substr(0, text.size() - 3)), now);
  if (lower.starts_with("now-")) return parse_time(text.substr(3), now);
  if (!text.empty() && text.size() <= kLongestTimeText) {
    const bool unix_seconds = parse_number(text) && text.size() != std::string_view("20261225").size();
    const auto time = unix_seconds ? std::optional<WallTime>() : parse_day_and_clock(lower, calendar, zone);
    if (!time) return time.error();
    if (*time) return std::max(**time, WallTime());
  }
  if (const auto span = parse_duration(text)) return std::max(now - *span, WallTime());
  auto stamp = parse_time(text, now);
  if (stamp || parse_number(text) || text.starts_with('-')) return stamp;
  return bad_input(
      fmt::format("{} is not a time: use a date (2026-12-25, with 09:00 or as RFC 3339), unix seconds, "
                  "now, today, yesterday, or a span such as -90m",
                  quote(text)));
}

}  // namespace

Result<WallTime> parse_typed_time(std::string_view text, WallTime now, const cctz::time_zone& zone) {
  return parse_in_calendar(text, now, zone, {local_day(now, zone)});
}

Result<WallTime> parse_coming_time(std::string_view text, WallTime now, const cctz::time_zone& zone,
                                   std::optional<WallTime> after) {
  const std::string lower = to_lower(trim(text));
  for (const std::string_view ahead : {"+", "in ", "now+"}) {
    if (!lower.starts_with(ahead)) continue;
    const auto span = parse_duration(trim(text).substr(ahead.size()));
    return span ? Result(now + *span) : span.error();
  }
  if (parse_duration(text))
    return bad_input(fmt::format("{0} could be ahead or back: write 'in {1}' or '{1} ago'", quote(text), trim(text)));

  const WallTime start = after.value_or(now);
  if (const auto time =
          lower.size() <= kLongestTimeText ? parse_clock(lower, local_day(start, zone), zone) : std::nullopt) {
    if (after) return *time > start ? *time : parse_clock(lower, local_day(start, zone) + 1, zone).value_or(*time);
    if (*time + 1min > now) return *time;
    return bad_input(fmt::format("{0} has passed today: write 'today {1}' or 'tomorrow {1}'", quote(text), trim(text)));
  }
  const cctz::civil_day today = local_day(now, zone);
  const cctz::civil_day first_day = std::max(today, local_day(start, zone));
  auto time = parse_in_calendar(text, now, zone, {today, first_day});
  return time && after && *time <= start ? parse_in_calendar(text, now, zone, {today, first_day + 1}) : time;
}

std::string format_in_zone(WallTime time, const cctz::time_zone& zone) {
  return cctz::format(cctz::convert(time, zone).second() == 0 ? "%a %Y-%m-%d %H:%M %Z" : "%a %Y-%m-%d %H:%M:%S %Z",
                      time, zone);
}

std::string format_in_zone(WallTime time, const std::string& zone_name) {
  cctz::time_zone zone;
  cctz::load_time_zone(zone_name, &zone);
  return format_in_zone(time, zone);
}

}  // namespace gpuwatt
