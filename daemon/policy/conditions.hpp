#pragma once

#include <vector>

#include "daemon/policy/schedule.hpp"
#include "protocol/policies.hpp"

namespace gpuwatt {

/// When a policy applies. All that is given must hold.
struct Conditions {
  std::optional<Schedule> schedule;
  std::vector<std::string> processes;  ///< Globs on a process's names, of which one must match.
  std::string user;                    ///< A glob on its user; empty for no such condition.
  bool working = false;
  std::optional<double> price_above;

  bool names_holder() const { return !processes.empty() || !user.empty(); }
  bool names(const Process& holder) const;
  /// Such as "process named python* of the user ann".
  Reason holder() const;
  /// Why `process` can never match, if so. The first release saved such patterns, so they must still parse.
  std::optional<FieldError> mistake() const;
  /// Such as "in its hours, until 18:00".
  Reason describe(const SchedulePhase& phase, WallTime now, const cctz::time_zone& zone) const;
};

/// As Fields::number, but the number may be in quotes.
std::optional<double> read_typed_number(Fields& fields, std::string_view key, double min, double max);

/// Reads a policy's `when`, and keeps its wording in `given`.
Result<Conditions, FieldError> parse_conditions(const Json& object, When& given);
/// Also brings the days and months in `given` to their plain form.
Result<Conditions, FieldError> conditions_of(When& given);

}  // namespace gpuwatt
