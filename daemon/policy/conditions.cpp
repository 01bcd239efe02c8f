#include "daemon/policy/conditions.hpp"

#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/text.hpp"
#include "protocol/parse.hpp"
#include "protocol/wording/policies.hpp"

namespace gpuwatt {
namespace {

std::optional<Schedule> read_schedule(const When& when, Fields& fields) {
  const auto& from = when.from;
  if (from.has_value() != when.to.has_value()) fields.fail(from ? "from" : "to", "a window needs both from and to");
  if (!when.months && !when.days && !from) {
    if (when.zone) fields.fail("zone", "means nothing without months, days, or from and to");
    return std::nullopt;
  }
  Schedule schedule;
  if (when.months) schedule.months = fields.accept("months", parse_months(*when.months)).value_or(schedule.months);
  if (when.days) schedule.days = fields.accept("days", parse_weekdays(*when.days)).value_or(schedule.days);
  if (from) schedule.from = fields.accept("from", parse_time_of_day(*from)).value_or(schedule.from);
  if (when.to) schedule.to = fields.accept("to", parse_time_of_day(*when.to)).value_or(schedule.to);
  if (when.zone) schedule.zone = fields.accept("zone", parse_zone(*when.zone));
  if (schedule.from == 24h) fields.fail("from", "a window that starts at midnight starts at 00:00");
  if (schedule.from == schedule.to) fields.fail("to", "is the same as from; leave both out for whole days");
  return schedule;
}

bool matches_glob(const std::string& pattern, const std::string& name) {
  return !name.empty() && ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

/// A comma within brackets or braces belongs to its pattern.
std::vector<std::string> patterns_in(const std::string& list) {
  if (list.find_first_of("[{") != std::string::npos) return {list};
  std::vector<std::string> patterns;
  for (const std::string_view pattern : split(list, ',')) {
    if (!trim(pattern).empty()) patterns.emplace_back(trim(pattern));
  }
  return patterns;
}

const char* fault_of(const std::string& pattern) {
  const auto is = [&](const char* shape) { return matches_glob(shape, pattern); };
  if (is("/*") || is("[.~]*/*") || is("*/*/*") || is("*/python*"))
    return "only a file's name is compared, or a script's as in ComfyUI/main.py: leave out the folders above";
  if (is("^*") || is("*$") || is("*|*") || is("*{*,*}*") || is("*\\\\"))
    return "it takes globs with commas between them, such as python*,ollama, not a regular expression";
  if (is("python* *") || is("* --*") || is("* *.py"))
    return "arguments are not compared: name the program or its script alone";
  return nullptr;
}

}  // namespace

bool Conditions::names(const Process& holder) const {
  const auto matches = [&](const std::string& pattern) {
    const auto named = [&](const std::string& name) { return matches_glob(pattern, name); };
    if (named(holder.name) || named(holder.script) || std::ranges::any_of(holder.aliases, named)) return true;
    if (holder.folder.empty()) return false;
    return pattern == holder.folder ||
           named(pattern.find('/') != std::string::npos ? holder.folder + "/" + holder.script : holder.program());
  };
  return (user.empty() || matches_glob(user, holder.user)) &&
         (processes.empty() || std::ranges::any_of(processes, matches));
}

Reason Conditions::holder() const {
  Reason named =
      processes.empty() ? why::any_process() : why::process_named(fmt::format("{}", fmt::join(processes, " or ")));
  return user.empty() ? named : why::process_of_user(named, user);
}

std::optional<FieldError> Conditions::mistake() const {
  for (const std::string& pattern : processes) {
    if (const char* fault = fault_of(pattern))
      return FieldError{"when.process",
                        fmt::format("when: process: {} can never match, since {}", quote(pattern), fault)};
  }
  return std::nullopt;
}

Reason Conditions::describe(const SchedulePhase& phase, WallTime now, const cctz::time_zone& zone) const {
  std::vector<Reason> parts;
  if (schedule) parts.push_back(phase.active ? why::in_hours() : why::outside_hours());
  if (phase.until) parts.push_back(why::until_time(format_local(*phase.until, now, zone)));
  if (phase.active && price_above) parts.push_back(why::while_price_above(*price_above));
  if (phase.active && (working || names_holder()))
    parts.push_back(working ? why::while_worked(holder()) : why::while_held(holder()));
  return parts.empty() ? why::at_all_times() : why::all_of(parts);
}

std::optional<double> read_typed_number(Fields& fields, std::string_view key, double min, double max) {
  const Json* value = fields.find(key);
  const auto quoted =
      value != nullptr && value->is_string() ? parse_typed_number(value->get<std::string>()) : std::nullopt;
  return quoted && *quoted >= min && *quoted <= max ? quoted : fields.number(key, min, max);
}

Result<Conditions, FieldError> parse_conditions(const Json& object, When& given) {
  auto when = parse_keyed<When>(object);
  if (!when) return FieldError{"when", "when: " + when.error().message};
  return conditions_of(given = *when);
}

Result<Conditions, FieldError> conditions_of(When& given) {
  const Json none = Json::object();
  Fields fields(none);
  if (given.months) given.months = plain_days(*given.months);
  if (given.days) given.days = plain_days(*given.days);
  Conditions conditions{read_schedule(given, fields), patterns_in(given.process.value_or("")), given.user.value_or(""),
                        given.working.value_or(false), given.price_above};
  if (const auto& user = given.user;
      user && (user->empty() || printable(trim(*user)) != *user || user->find_first_of(",|:") != std::string::npos))
    fields.fail("user", "expected one user's name, or a glob");
  if (given.process && (conditions.processes.empty() || printable(*given.process) != *given.process))
    fields.fail("process", "expected a program's name or a glob, such as python*");
  const auto& error = fields.error();
  if (error) return FieldError{"when." + error->key, "when: " + error->message};
  return conditions;
}

}  // namespace gpuwatt
