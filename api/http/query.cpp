#include "api/http/query.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "common/text.hpp"
#include "common/time_input.hpp"
#include "protocol/wording/service.hpp"

namespace gpuwatt {
namespace {

std::optional<std::string> percent_decode(std::string_view text) {
  std::string decoded;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '%') {
      decoded += text[i];
      continue;
    }
    const auto digits = text.substr(i + 1, 2);
    const auto is_hex = [](unsigned char c) { return std::isxdigit(c) != 0; };
    if (digits.size() != 2 || !std::all_of(digits.begin(), digits.end(), is_hex)) return std::nullopt;
    decoded += static_cast<char>(*parse_integer(digits, 16));
    i += digits.size();
  }
  return decoded;
}

Error broken_escape(std::string_view text) {
  return bad_input(why::broken_escape(quote(text)));
}

}  // namespace

Result<Target> parse_target(std::string_view text) {
  const auto mark = std::min(text.find('?'), text.size());
  Target target;
  for (const auto part : split(text.substr(0, mark), '/')) {
    auto segment = percent_decode(part);
    if (!segment) return broken_escape(part);
    if (!segment->empty()) target.segments.push_back(*std::move(segment));
  }
  std::string parameters(text.substr(std::min(mark + 1, text.size())));
  std::replace(parameters.begin(), parameters.end(), '+', ' ');  // As forms and most libraries write a space.
  for (const auto pair : split(parameters, '&')) {
    const auto equals = pair.find('=');
    const auto key = percent_decode(pair.substr(0, equals));
    const auto value = equals == std::string_view::npos ? "true" : percent_decode(pair.substr(equals + 1));
    if (!key || !value) return broken_escape(pair);
    if (!key->empty() && !target.parameters.emplace(to_lower(*key), trim(*value)).second) {
      return bad_input(why::parameter_twice(quote(*key)));
    }
  }
  return target;
}

Query::Query(const Target& target, std::span<const std::string_view> known) : target_(target) {
  for (const auto& [key, value] : target.parameters) {
    if (error_ || std::find(known.begin(), known.end(), key) != known.end()) continue;
    error_ = bad_input(why::parameter_unknown(quote(key), suggest(key, known)));
  }
}

std::optional<std::string> Query::text(std::string_view key) const {
  const auto found = target_.parameters.find(key);
  if (found == target_.parameters.end() || found->second.empty()) return std::nullopt;
  return found->second;
}

std::optional<std::string> Query::choice(std::string_view key, const std::vector<std::string_view>& choices) {
  // An empty value is a fault here: "dry_run=" must not pass for a real run.
  if (!target_.parameters.contains(key)) return std::nullopt;
  std::optional value = to_lower(text(key).value_or(""));
  if (std::find(choices.begin(), choices.end(), *value) != choices.end()) return value;
  fail(key, fmt::format("unknown value {}: {}", quote(*value), suggest(*value, choices)));
  return std::nullopt;
}

std::vector<std::string> Query::keywords(std::string_view key) const {
  const std::string list = to_lower(text(key).value_or(""));
  std::vector<std::string> words;
  for (const auto word : split(list, ',')) {
    if (!trim(word).empty() && std::ranges::count(words, trim(word)) == 0) words.emplace_back(trim(word));
  }
  return words;
}

std::optional<std::int64_t> Query::integer(std::string_view key, std::int64_t min, std::int64_t max) {
  const auto value = text(key);
  if (!value) return std::nullopt;
  const auto number = parse_integer(*value);
  if (number && *number >= min && *number <= max) return number;
  fail(key, fmt::format("expected a whole number from {} to {}, not {}", min, max, quote(*value)));
  return std::nullopt;
}

std::optional<Duration> Query::duration(std::string_view key) {
  const auto value = text(key);
  if (!value) return std::nullopt;
  const auto span = parse_duration(parse_number(*value) ? *value + "s" : *value);
  if (span && *span > 0s) return *span;
  fail(key, span ? "must be longer than 0" : span.error().message());
  return std::nullopt;
}

std::optional<WallTime> Query::time(std::string_view key, WallTime now, const cctz::time_zone& zone) {
  const auto value = text(key);
  if (!value) return std::nullopt;
  const auto time = parse_typed_time(*value, now, zone);
  if (time) return *time;
  fail(key, time.error().message());
  return std::nullopt;
}

void Query::require_order(WallTime from, WallTime to) {
  if (from >= to) fail("from", fmt::format("{} is not before `to`, {}", format_time(from), format_time(to)));
}

void Query::fail(std::string_view key, std::string_view problem) {
  if (!error_) error_ = bad_input(why::key_wrong(key, problem));
}

}  // namespace gpuwatt
