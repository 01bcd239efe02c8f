#include "daemon/policy/schedule.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "common/text.hpp"

namespace gpuwatt {
namespace {

constexpr std::array<std::string_view, 7> kWeekdayNames{"monday", "tuesday",  "wednesday", "thursday",
                                                        "friday", "saturday", "sunday"};

constexpr std::array<std::string_view, 12> kMonthNames{"january",   "february", "march",    "april",
                                                       "may",       "june",     "july",     "august",
                                                       "september", "october",  "november", "december"};

/// Reads a list of names and spans. A span may run over the end, as "fri-mon" does.
template <std::size_t kCount>
Result<std::bitset<kCount>> parse_spans(std::string_view text, const std::array<std::string_view, kCount>& names,
                                        bool numbered, std::string_view expected) {
  const auto position = [&](std::string_view word) {
    const std::string lower = to_lower(trim(word));
    std::size_t at = 0;
    while (at < kCount && !(lower.size() >= 3 && names[at].starts_with(lower)) &&
           !(numbered && parse_integer(lower) == static_cast<std::int64_t>(at + 1)))
      ++at;
    return at;
  };
  std::bitset<kCount> chosen;
  const std::string plain = plain_days(text);
  for (const auto part : split(plain, ',')) {
    const auto ends = split(part, '-');
    const std::size_t first = position(ends.front());
    const std::size_t last = position(ends.back());
    if (first == kCount || last == kCount || ends.size() > 2)
      return bad_input(fmt::format("{} is not {}", quote(part), expected));
    for (auto at = first; at != last; at = (at + 1) % kCount) chosen.set(at);
    chosen.set(last);
  }
  return chosen;
}

}  // namespace

std::string plain_days(std::string_view text) {
  constexpr auto kSpellings = std::to_array<std::pair<std::string_view, std::string_view>>({{"weekdays", "mon-fri"},
                                                                                            {"weekday", "mon-fri"},
                                                                                            {"weekends", "sat-sun"},
                                                                                            {"weekend", "sat-sun"},
                                                                                            {"daily", "mon-sun"},
                                                                                            {"every day", "mon-sun"},
                                                                                            {"–", "-"},
                                                                                            {" to ", "-"},
                                                                                            {" - ", "-"},
                                                                                            {" -", "-"},
                                                                                            {"- ", "-"},
                                                                                            {" and ", ","},
                                                                                            {";", ","},
                                                                                            {"/", ","},
                                                                                            {" ", ","},
                                                                                            {",,", ","}});
  std::string plain = to_lower(trim(text));
  for (const auto& [spelling, meaning] : kSpellings) {
    for (auto at = plain.find(spelling); at != std::string::npos; at = plain.find(spelling, at))
      plain.replace(at, spelling.size(), meaning);
  }
  std::string typed = to_lower(text);
  std::erase(typed, ' ');
  return typed == plain ? std::string(text) : plain;
}

Result<Weekdays> parse_weekdays(std::string_view text) {
  return parse_spans(text, kWeekdayNames, false, "a day or a span of days: write mon-fri, sat,sun or weekdays");
}

Result<Months> parse_months(std::string_view text) {
  return parse_spans(text, kMonthNames, true, "a month or a span of months: write jun-sep or dec,jan");
}

Result<std::chrono::minutes> parse_time_of_day(std::string_view text) {
  const std::string lower = to_lower(trim(text));
  const bool twelve_hours = lower.ends_with("am") || lower.ends_with("pm");
  auto parts = split(trim(std::string_view(lower).substr(0, lower.size() - (twelve_hours ? 2 : 0))), ':');
  if (parts.size() == 3 && parts[2] == "00") parts.pop_back();
  if (parts.size() == 1 && twelve_hours) parts.emplace_back("00");
  const bool shaped = parts.size() == 2 && parts[0].size() <= 2 && parts[1].size() == 2;
  auto hour = shaped ? parse_integer(parts[0]).value_or(-1) : -1;
  if (twelve_hours) hour = hour >= 1 && hour <= 12 ? hour % 12 + (lower.ends_with("pm") ? 12 : 0) : -1;
  const auto minute = shaped ? parse_integer(parts[1]).value_or(-1) : -1;
  const std::chrono::minutes time(hour * 60 + minute);
  if (hour < 0 || minute < 0 || minute > 59 || time > 24h) {
    return bad_input(fmt::format("{} is not a time of day: write HH:MM on the 24-hour clock", quote(text)));
  }
  return time;
}

Result<cctz::time_zone> parse_zone(const std::string& name) {
  // cctz would open any path that it is given.
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '/' || c == '_' || c == '-' || c == '+';
  };
  const bool is_name = !name.empty() && name[0] != '/' && std::all_of(name.begin(), name.end(), allowed);
  cctz::time_zone zone;
  if (!is_name || !cctz::load_time_zone(name, &zone)) {
    return bad_input(
        fmt::format("unknown time zone {}: use a name such as Europe/Berlin (tzdata must be installed)", quote(name)));
  }
  return zone;
}

SchedulePhase phase_at(const Schedule& schedule, WallTime now, const cctz::time_zone& local) {
  const auto zone = schedule.zone.value_or(local);
  const cctz::civil_day today(cctz::convert(now, zone));
  const auto edge = [&](cctz::civil_day day, std::chrono::minutes time) {
    return WallTime(cctz::convert(cctz::civil_minute(day) + time.count(), zone));
  };
  std::optional<WallTime> active_until;
  const auto last_day = today + (schedule.months.all() ? 8 : 375);
  for (auto day = today - 1; day <= last_day; ++day) {
    if (!schedule.months[day.month() - 1] || !schedule.days[static_cast<std::size_t>(cctz::get_weekday(day))]) continue;
    const WallTime start = edge(day, schedule.from);
    const WallTime end = edge(schedule.to > schedule.from ? day : day + 1, schedule.to);
    if (end <= now || end <= start) continue;
    // Windows that touch are one window.
    if (start > active_until.value_or(now)) return {active_until.has_value(), active_until.value_or(start)};
    active_until = end;
  }
  if (!active_until) return {};
  return {true, *active_until - now > 7 * 24h ? std::nullopt : active_until};
}

std::string format_local(WallTime time, WallTime now, const cctz::time_zone& zone) {
  const auto ahead = time - now;
  return cctz::format(ahead < 24h ? "%H:%M" : (ahead < 7 * 24h ? "%a %H:%M" : "%Y-%m-%d %H:%M"), time, zone);
}

}  // namespace gpuwatt
