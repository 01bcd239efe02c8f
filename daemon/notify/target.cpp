#include "daemon/notify/target.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/curl.hpp"
#include "common/files.hpp"
#include "common/text.hpp"

namespace gpuwatt::notify {
namespace {

constexpr std::size_t kMaxSettingBytes = 4096;
constexpr std::size_t kMaxNameBytes = 64;

/// What a person would want to be woken for, and the all-clear for it.
constexpr std::array kDefaultEvents{
    EventType::overheating,        EventType::cooled,          EventType::gpu_unresponsive,
    EventType::gpu_gone,           EventType::gpu_recovered,   EventType::cap_failed,
    EventType::power_over_cap,     EventType::budget_exceeded, EventType::stalled,
    EventType::job_failed,         EventType::state_damaged,   EventType::history_damaged,
    EventType::policy_unreachable, EventType::config_rejected, EventType::clock_limit_stopped};

bool is_one_word(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) { return c > ' ' && c < '\x7f'; });
}

template <NamedEnum E>
Result<E> parse_keyword(std::string_view what, std::string_view given) {
  std::string word = to_lower(trim(given));
  std::ranges::replace(word, '-', '_');
  if (const auto value = enum_named<E>(word); value && word != "unknown") return *value;
  const auto all = names_of(E());
  const auto names = std::span<const std::string_view>(all).subspan(all[0] == "unknown" ? 1 : 0);
  return bad_input(fmt::format("unknown {} {}: {}", what, quote(given), suggest(word, names)));
}

/// A list or a text with commas, of types and of the words "default" and "all".
Result<std::set<EventType>> parse_events(const Json& given) {
  std::set<EventType> events;
  for (const Json& item : given.is_array() ? given : Json::array({given})) {
    if (!item.is_string()) return bad_input(R"(expected a list of event types, such as ["overheating", "job_failed"])");
    for (const auto part : split(item.get_ref<const std::string&>(), ',')) {
      const std::string word = to_lower(trim(part));
      if (word == "default") {
        events.insert(kDefaultEvents.begin(), kDefaultEvents.end());
      } else if (word == "all") {
        for (std::size_t i = 0; i < names_of(EventType()).size(); ++i) events.insert(static_cast<EventType>(i));
      } else if (const auto type = parse_keyword<EventType>("event type", part)) {
        events.insert(*type);
      } else {
        return type.error();
      }
    }
  }
  if (events.empty()) return bad_input("the list is empty, so nothing would be sent: leave it out for the default");
  return events;
}

Result<std::string> read_token(const std::string& path) {
  const auto text = read_file(path, kMaxSettingBytes);
  if (!text) return text.error();
  if (!is_one_word(trim(*text))) return bad_input(quote(path) + " must hold the token alone, on one line");
  return std::string(trim(*text));
}

}  // namespace

std::string Target::without_secrets(std::string text) const {
  constexpr std::size_t kMinSecretBytes = 4;
  std::string parts = url.substr(url.find("//") + 2);
  std::ranges::replace_if(
      parts, [](char c) { return std::string_view("?&=:@#").find(c) != std::string_view::npos; }, '/');
  std::vector<std::string_view> secrets = split(parts, '/');
  secrets.insert(secrets.begin(), token);
  for (const auto secret : secrets) {
    if (secret.size() < kMinSecretBytes) continue;
    for (auto at = text.find(secret); at != std::string::npos; at = text.find(secret, at + 1)) {
      text.replace(at, secret.size(), "...");
    }
  }
  return text;
}

Result<Target> parse_target(const std::string& name, const Json& table) {
  const auto plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_'; };
  if (name.empty() || name.size() > kMaxNameBytes || !std::ranges::all_of(name, plain)) {
    return bad_input(fmt::format("a name has 1 to {} letters, digits, dashes or underscores", kMaxNameBytes));
  }
  Fields fields(table, {"url", "format", "events", "token_file", "ca_file"});
  fields.require({"url"});
  Target target{.name = name, .events = {kDefaultEvents.begin(), kDefaultEvents.end()}};

  // Read by hand, since the errors of Fields quote the value.
  if (const Json* url = fields.find("url"); url != nullptr && url->is_string()) {
    target.url = trim(url->get_ref<const std::string&>());
  }
  fields.accept("url", parse_url(target.url));
  if (const auto format = fields.text("format")) {
    target.format = fields.accept("format", parse_keyword<Format>("format", *format)).value_or(Format::json);
  }
  if (const Json* events = fields.find("events")) {
    target.events = fields.accept("events", parse_events(*events)).value_or(target.events);
  }
  if (const auto path = fields.text("token_file", kMaxSettingBytes)) {
    target.token = fields.accept("token_file", read_token(*path)).value_or("");
  }
  if (const auto path = fields.text("ca_file", kMaxSettingBytes)) {
    if (fields.accept("ca_file", read_file(*path))) target.ca_file = *path;
  }
  if (fields.error()) return bad_input(fields.error()->message);
  return target;
}

}  // namespace gpuwatt::notify
