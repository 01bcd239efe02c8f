#include "apps/gpuwattd/config_text.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/text.hpp"
#include "common/units.hpp"
#include "protocol/events.hpp"

namespace gpuwatt {
namespace {

constexpr std::size_t kMaxConfigBytes = kMebibyte;
constexpr int kMaxKeyParts = 16;
constexpr std::size_t kMinSecretBytes = 9;

/// toml++ nests a table for each part of a key, and overflows the stack.
bool has_deep_key(std::string_view line) {
  int parts = 1;
  char open_quote = 0;
  for (std::size_t at = 0; at < line.size() && (open_quote != 0 || line[at] != '#'); ++at) {
    const char c = line[at];
    if (open_quote != 0) {
      if (c == '\\' && open_quote == '"') ++at;
      if (c == open_quote) open_quote = 0;
      continue;
    }
    if (c == '"' || c == '\'') open_quote = c;
    if (c == '=' || c == ',') parts = 1;
    if (c == '.' && ++parts > kMaxKeyParts) return true;
  }
  return false;
}

bool holds(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::string_view likely_cause(std::string_view line, std::string_view description) {
  if (holds(line, "\u00a0")) return "it holds a no-break space, so type its spaces again";
  if (holds(line, "“") || holds(line, "”")) return "it holds curly quotes, so type straight ones";
  if (holds(line, "\r")) return "its lines end in CR alone, so save it with LF or CRLF";
  if (holds(description, "redefine")) return "this key or table is given twice";
  if (holds(description, "utf-8")) return "the file is not UTF-8, so save it again as UTF-8";
  if (holds(description, "escape")) return "a backslash in double quotes must be doubled";
  return R"(write key = "text" with both quotes, key = 0.31 with a point, key = true, or [table])";
}

bool may_be_secret(std::string_view quoted, const std::vector<std::string>& values) {
  if (quoted.ends_with("...")) quoted.remove_suffix(3);
  // The name of an event is a suggestion, which a misspelt one may be a part of.
  if (quoted.size() < kMinSecretBytes || enum_named<EventType>(quoted)) return false;
  const std::string shown = to_lower(quoted);
  return std::ranges::any_of(values, [&](const std::string& value) {
    const std::string given = to_lower(printable(trim(value)));
    return given.size() >= kMinSecretBytes && (holds(given, shown) || holds(shown, given.substr(0, kMinSecretBytes)));
  });
}

}  // namespace

Status check_config_text(const std::string& file, std::string_view text) {
  if (text.size() > kMaxConfigBytes) return bad_input(file + " is over the limit of 1 MiB");
  const auto lines = split(text, '\n');
  if (const auto deep = std::ranges::find_if(lines, has_deep_key); deep != lines.end())
    return bad_input(
        fmt::format("{}, line {}: a key has at most {} parts", file, deep - lines.begin() + 1, kMaxKeyParts));
  if (text.find('\0') == std::string_view::npos) return {};
  return bad_input(file + " is not UTF-8 (it looks like UTF-16): save it again as UTF-8");
}

std::string explain_syntax_error(std::string_view text, std::size_t line_number, std::string_view description) {
  const auto lines = split(text, '\n');
  const auto line = trim(lines[std::clamp<std::size_t>(line_number, 1, lines.size()) - 1]);
  return fmt::format("not valid TOML: {}", likely_cause(line, description));
}

std::string without_values(std::string message, const std::vector<std::string>& values) {
  for (auto open = message.find(" '"); open != std::string::npos; open = message.find(" '", open + 1)) {
    const std::size_t start = open + 2;
    const std::size_t size = std::min(message.find('\'', start), message.size()) - start;
    if (may_be_secret(std::string_view(message).substr(start, size), values)) message.replace(start, size, "...");
  }
  return message;
}

}  // namespace gpuwatt
