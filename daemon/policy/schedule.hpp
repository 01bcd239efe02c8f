#pragma once

#include <cctz/time_zone.h>

#include <bitset>
#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "common/clock.hpp"

namespace gpuwatt {

using Weekdays = std::bitset<7>;  ///< Monday is bit 0.
using Months = std::bitset<12>;   ///< January is bit 0.

/// A daily window. If `to` is not after `from` it runs over midnight, and belongs to the day on which it starts.
struct Schedule {
  Weekdays days = Weekdays().set();
  std::chrono::minutes from = 0h;
  std::chrono::minutes to = 24h;
  std::optional<cctz::time_zone> zone;  ///< Empty: the daemon's own.
  Months months = Months().set();
};

/// Reads "mon-fri", "sat,sun", "Friday to Monday", "weekdays", "weekends" or "daily".
Result<Weekdays> parse_weekdays(std::string_view text);
/// Reads "jun-sep", "November to February" or "6-9".
Result<Months> parse_months(std::string_view text);
/// The same days or months with only "," between items and "-" within a span, as every client reads them.
std::string plain_days(std::string_view text);
/// Reads "09:00", up to "24:00", or "9:30 pm".
Result<std::chrono::minutes> parse_time_of_day(std::string_view text);
/// Loads a zone by its IANA name.
Result<cctz::time_zone> parse_zone(const std::string& name);

struct SchedulePhase {
  bool active = false;
  std::optional<WallTime> until;  ///< The next edge; empty if there is none.
};

/// A function of the time alone, so a clock that jumps misses no edge. An edge in an hour that daylight saving skips
/// falls at the change; one in an hour that repeats falls on the first pass.
SchedulePhase phase_at(const Schedule& schedule, WallTime now, const cctz::time_zone& local);

/// "18:00" within a day of `now`, "Mon 09:00" within a week, and otherwise with the date.
std::string format_local(WallTime time, WallTime now, const cctz::time_zone& zone);

}  // namespace gpuwatt
