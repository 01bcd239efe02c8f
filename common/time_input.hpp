#pragma once

#include <cctz/time_zone.h>

#include <optional>
#include <string>
#include <string_view>

#include "common/clock.hpp"

namespace gpuwatt {

/// Reads a time as people type it, in any letter case: what parse_time takes; "2 hours ago" or just "2h"; a day
/// ("yesterday", "monday", "2026-12-25", "25.12.2026", "Dec 25, 2026", "2026-12"), a time of day ("14:00", "2pm"), or
/// both. Without an offset these are local to `zone`, and a day alone is its first moment.
Result<WallTime> parse_typed_time(std::string_view text, WallTime now, const cctz::time_zone& zone);

/// The same for a time that is to be set, which never guesses backwards. A weekday, or a day or month without its year,
/// is the coming one, today's included; "+2h" and "in 2h" are ahead. What could well mean the past is refused: a bare
/// span, a day that is over half a year off, and a time of day that has passed.
///
/// `after` is the start of the range that this time ends. A name or a time of day is then the first after that.
Result<WallTime> parse_coming_time(std::string_view text, WallTime now, const cctz::time_zone& zone,
                                   std::optional<WallTime> after = {});

/// "Sat 2026-12-26 09:00 CET", with the seconds if there are any.
std::string format_in_zone(WallTime time, const cctz::time_zone& zone);
/// A zone that is not known here gives UTC.
std::string format_in_zone(WallTime time, const std::string& zone_name);

}  // namespace gpuwatt
