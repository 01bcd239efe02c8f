#include "daemon/notify/target.hpp"

#include <algorithm>
#include <climits>

#include "common/curl.hpp"
#include "common/files.hpp"
#include "common/text.hpp"
#include "protocol/parse.hpp"

namespace gpuwatt::notify {
namespace {

constexpr std::size_t kMaxNameBytes = 64;

/// What a person would want to be woken for, and the all-clear for it.
constexpr std::array kDefaultEvents{
    EventType::overheating,        EventType::cooled,          EventType::gpu_unresponsive,
    EventType::gpu_gone,           EventType::gpu_recovered,   EventType::cap_failed,
    EventType::power_over_cap,     EventType::budget_exceeded, EventType::stalled,
    EventType::job_failed,         EventType::state_damaged,   EventType::history_damaged,
    EventType::policy_unreachable, EventType::config_rejected, EventType::clock_limit_stopped,
    EventType::job_ended,          EventType::job_idle,        EventType::job_lost,
    EventType::daemon_crashed,     EventType::history_lost};

struct TargetTable {
  Json url;  // As text, a value of the wrong type would be quoted in the error.
  Format format = Format::json;
  Json events = "default";
  std::optional<std::string> token_file;
  std::optional<std::string> ca_file;

  GPUWATT_FIELDS(url, format, events, token_file, ca_file)
  GPUWATT_RULES({.key = "url", .required = true}, {.key = "token_file", .max = PATH_MAX},
                {.key = "ca_file", .max = PATH_MAX})
};

Result<EventType> parse_event_type(std::string_view given) {
  std::string word = to_lower(trim(given));
  std::ranges::replace(word, '-', '_');
  if (const auto type = enum_named<EventType>(word); type && type != EventType::unknown) return *type;
  const auto names = names_of(EventType());
  return bad_input(fmt::format("unknown event type {}: {}", quote(given), suggest(word, std::span(names).subspan(1))));
}

/// A list or a text with commas, of types and of the words "default" and "all". Says whether it has "default".
Result<bool> parse_events(const Json& given, std::set<EventType>& events) {
  bool with_default = false;
  for (const Json& item : given.is_array() ? given : Json::array({given})) {
    if (!item.is_string()) return bad_input(R"(expected a list of event types, such as ["overheating", "job_failed"])");
    for (const auto part : split(item.get_ref<const std::string&>(), ',')) {
      const std::string word = to_lower(trim(part));
      if (word == "default") {
        with_default = true;
      } else if (word == "all") {
        for (std::size_t i = 0; i < names_of(EventType()).size(); ++i) events.insert(static_cast<EventType>(i));
      } else if (const auto type = parse_event_type(part)) {
        events.insert(*type);
      } else {
        return type.error();
      }
    }
  }
  if (events.empty() && !with_default)
    return bad_input("the list is empty, so nothing would be sent: leave it out for the default");
  return with_default;
}

}  // namespace

bool Target::wants(const Event& event) const {
  return events.contains(event.type) ||
         (default_events && !event.quiet && std::ranges::count(kDefaultEvents, event.type) > 0);
}

Result<std::string> Target::read_files() const {
  if (const auto authority = ca_file.empty() ? std::string() : read_file(ca_file); !authority) return authority.error();
  return token_file.empty() ? std::string() : read_token_file(token_file);
}

Result<Target> parse_target(const std::string& name, const Json& table) {
  const auto plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_'; };
  if (name.empty() || name.size() > kMaxNameBytes || !std::ranges::all_of(name, plain)) {
    return bad_input(fmt::format("a name has 1 to {} letters, digits, dashes or underscores", kMaxNameBytes));
  }
  const auto given = parse_strictly<TargetTable>(table);
  if (!given) return given.error();
  const auto fault = [](std::string_view key, const Error& error) {
    return bad_input(fmt::format("{}: {}", key, error.reason));
  };
  Target target{.name = name, .url = std::string(trim(decode<std::string>(given->url))), .format = given->format};
  if (const auto url = parse_url(target.url); !url) return fault("url", url.error());
  const auto with_default = parse_events(given->events, target.events);
  if (!with_default) return fault("events", with_default.error());
  target.default_events = *with_default;
  for (const auto& [key, path] : {std::pair{"token_file", given->token_file}, {"ca_file", given->ca_file}}) {
    if (const auto checked = path_of_secret(path.value_or("/")); !checked) return fault(key, checked.error());
  }
  target.token_file = given->token_file.value_or("");
  target.ca_file = given->ca_file.value_or("");
  return target;
}

}  // namespace gpuwatt::notify
