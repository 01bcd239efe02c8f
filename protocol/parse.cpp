#include "protocol/parse.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "protocol/wording/service.hpp"

namespace gpuwatt {

Error bad_request(const FieldError& error) {
  const std::string path = fmt::to_string(fmt::join(split(error.key, '.'), ": "));
  if (!error.message.starts_with(path + ": ")) return bad_input(why::request_wrong(error.message));
  return bad_input(why::key_wrong(path, error.message.substr(path.size() + 2)).about(error.key));
}

}  // namespace gpuwatt

namespace gpuwatt::strict {

Parsed read(const Json& json, bool& value, const KeyRule& /*rule*/) {
  return store(value, expect_flag(json));
}

Parsed read(const Json& json, double& value, const KeyRule& rule) {
  constexpr double kLargest = 1e30;
  const auto quoted = rule.typed && json.is_string() ? parse_typed_number(json.get<std::string>()) : std::nullopt;
  return store(value,
               expect_number(quoted ? Json(*quoted) : json, rule.min.value_or(-kLargest), rule.max.value_or(kLargest)));
}

Parsed read(const Json& json, std::string& text, const KeyRule& rule) {
  Json given = json;
  if (rule.typed && json.is_array()) {
    std::string list;
    for (const Json& item : json) list += "," + (item.is_string() ? item.get<std::string>() : dump_json(item));
    given = list.erase(0, 1);
  }
  auto parsed = store(text, expect_text(given, static_cast<std::size_t>(rule.max.value_or(kMaxTextBytes))));
  if (!rule.typed) text = printable(text);
  return parsed;
}

Parsed read(const Json& json, WallTime& time, const KeyRule& /*rule*/) {
  const auto text = expect_text(json);
  return store(time, text ? parse_time(*text, {}) : text.error());
}

Parsed read(const Json& json, Duration& span, const KeyRule& rule) {
  const auto text = expect_text(json);
  if (auto parsed = store(span, text ? parse_duration(*text) : text.error()); !parsed) return parsed;
  const Duration shortest = rule.min ? from_seconds(*rule.min) : 1ms;
  const Duration longest = rule.max ? from_seconds(*rule.max) : 365 * 24h;
  if (span >= shortest && span <= longest) return {};
  if (!rule.max) return FieldError{"", "must be longer than 0 and a year at most"};
  return FieldError{"", fmt::format("must be from {} to {}", format_duration(shortest), format_duration(longest))};
}

Parsed read(const Json& json, GpuSelection& gpus, const KeyRule& /*rule*/) {
  gpus = {};
  if (json.is_string() && to_lower(json.get<std::string>()) == "all") return {};
  const auto names_a_gpu = [](const Json& item) { return item.is_string() || item.is_number_unsigned(); };
  if (!json.is_array() || json.empty() || !std::all_of(json.begin(), json.end(), names_a_gpu))
    return FieldError{"", R"(expected "all" or a list of GPU ids, such as ["0000:03:00.0"])"};
  gpus.ids.emplace();
  for (const Json& item : json) gpus.ids->push_back(item.is_string() ? item.get<std::string>() : item.dump());
  return {};
}

Result<std::size_t> read_name(const Json& json, std::span<const std::string_view> names, std::string_view noun) {
  const auto text = expect_text(json);
  if (!text) return text.error();
  const auto found = std::ranges::find(names, to_lower(trim(*text)));
  if (found != names.end()) return static_cast<std::size_t>(found - names.begin());
  return bad_input(fmt::format("unknown {} {}: {}", noun, quote(*text), suggest(*text, names)));
}

ObjectReader::ObjectReader(const Json& object, std::span<const KeyRule> rules, std::span<const KeyRule> more_rules)
    : object_(object), rules_(rules.begin(), rules.end()) {
  rules_.insert(rules_.end(), more_rules.begin(), more_rules.end());
}

KeyRule ObjectReader::rule_for(std::string_view key) const {
  const auto found = std::ranges::find(rules_, key, &KeyRule::key);
  return found != rules_.end() ? *found : KeyRule{key};
}

const Json* ObjectReader::take(std::string_view key) {
  known_.push_back(key);
  const Json* value = Fields(object_).find(key);
  if (value == nullptr && rule_for(key).required && !error_) error_ = {"", fmt::format("'{}' is missing", key)};
  return rule_for(key).ignored ? nullptr : value;
}

void ObjectReader::blame(const std::string& key, const Parsed& parsed) {
  if (parsed || error_) return;
  const auto& [inner, message] = parsed.error();
  error_ = {inner.empty() ? key : key + "." + inner, key + (message.starts_with('[') ? "" : ": ") + message};
}

Parsed ObjectReader::finish() const {
  for (const auto& [key, value] : object_.items()) {
    if (std::ranges::count(known_, key) == 0 && !rule_for(key).ignored) return unknown_key(key, known_);
  }
  return error_ ? Parsed(*error_) : Parsed();
}

}  // namespace gpuwatt::strict
