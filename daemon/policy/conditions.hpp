#pragma once

#include <span>

#include "daemon/policy/schedule.hpp"
#include "protocol/policies.hpp"

namespace gpuwatt {

/// When a policy applies. All that is given must hold.
struct Conditions {
  std::optional<Schedule> schedule;
  std::string process;  ///< A glob on a process's names; empty for no such condition.
  std::string user;     ///< Likewise, on its user.
  std::optional<double> price_above;

  /// Whether a card that these processes hold meets `process` and `user`.
  bool met_by(std::span<const Process> processes) const;
  /// Such as "process named python* of the user ann".
  std::string holder() const;
  /// Why `process` can never match, if so. The first release saved such patterns, so they must still parse.
  std::optional<FieldError> mistake() const;
  /// Such as "in its hours, until 18:00".
  std::string describe(const SchedulePhase& phase, WallTime now, const cctz::time_zone& zone) const;
};

/// As Fields::number, but the number may be in quotes.
std::optional<double> read_typed_number(Fields& fields, std::string_view key, double min, double max);

/// Reads a policy's `when`, and keeps its wording in `given`.
Result<Conditions, FieldError> parse_conditions(const Json& object, When& given);
/// Also brings the days and months in `given` to their plain form.
Result<Conditions, FieldError> conditions_of(When& given);

}  // namespace gpuwatt
