#include "daemon/policy/conditions.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/text.hpp"
#include "protocol/parse.hpp"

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

}  // namespace

bool Conditions::met_by(std::span<const Process> processes) const {
  const auto named = [&](const std::string& name) { return matches_glob(process, name); };
  const auto matches = [&](const Process& held) {
    return (process.empty() || named(held.name) || named(held.script) || std::ranges::any_of(held.aliases, named)) &&
           (user.empty() || matches_glob(user, held.user));
  };
  return (process.empty() && user.empty()) || std::ranges::any_of(processes, matches);
}

std::string Conditions::holder() const {
  return "process" + (process.empty() ? "" : " named " + process) + (user.empty() ? "" : " of the user " + user);
}

std::optional<FieldError> Conditions::mistake() const {
  const auto is = [&](const char* shape) { return matches_glob(shape, process); };
  const char* why = nullptr;
  if (is("python* *") || is("* --*") || is("* *.py"))
    why = "arguments are not compared: name the program or its script alone";
  if (is("^*") || is("*$") || is("*|*") || is("*{*,*}*") || is("*\\\\"))
    why = "it is one glob, such as python*, not a regular expression or a list";
  if (is("*/*")) why = "only a file's name is compared: leave out the folder";
  if (trim(process) != process) why = "it starts or ends with a space";
  if (why == nullptr) return std::nullopt;
  return FieldError{"when.process", fmt::format("when: process: {} can never match, since {}", quote(process), why)};
}

std::string Conditions::describe(const SchedulePhase& phase, WallTime now, const cctz::time_zone& zone) const {
  std::string text = schedule ? (phase.active ? "in its hours" : "outside its hours") : "";
  if (phase.until) text += ", until " + format_local(*phase.until, now, zone);
  if (phase.active && price_above)
    text += fmt::format("{}while the price is above {:g}", text.empty() ? "" : ", ", *price_above);
  if (phase.active && !met_by({}))
    text += fmt::format("{}while a {} holds the card", text.empty() ? "" : ", ", holder());
  return text.empty() ? "at all times" : text;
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
  Conditions conditions{read_schedule(given, fields), given.process.value_or(""), given.user.value_or(""),
                        given.price_above};
  if (const auto& user = given.user;
      user && (user->empty() || printable(trim(*user)) != *user || user->find_first_of(",|:") != std::string::npos))
    fields.fail("user", "expected one user's name, or a glob");
  if (given.process && (given.process->empty() || printable(*given.process) != *given.process))
    fields.fail("process", "expected a program's name or a glob, such as python*");
  const auto& error = fields.error();
  if (error) return FieldError{"when." + error->key, "when: " + error->message};
  return conditions;
}

}  // namespace gpuwatt
