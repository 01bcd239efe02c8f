#include "common/format.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <clocale>
#include <cmath>
#include <ctime>
#include <cwchar>

#include "common/text.hpp"
#include "common/units.hpp"

namespace gpuwatt {
namespace {

/// Takes one character or colour code off the front of `text`, and returns its width.
std::size_t take_character(std::string_view& text) {
  if (text.front() == '\x1b') {
    text.remove_prefix(std::min(text.find('m'), text.size() - 1) + 1);
    return 0;
  }
  wchar_t character = 0;
  std::mbstate_t state{};
  // The output is UTF-8 whatever the user's locale. Where this one is missing, each character counts as one column.
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  locale_t previous = uselocale(utf8);
  const std::size_t length = std::mbrtowc(&character, text.data(), text.size(), &state);
  const int width = wcwidth(character);
  uselocale(previous);
  if (length == 0 || length > text.size()) {
    const bool continuation = (static_cast<unsigned char>(text.front()) & 0xC0U) == 0x80U;
    text.remove_prefix(1);
    return continuation ? 0 : 1;
  }
  text.remove_prefix(length);
  return width < 0 ? 1 : static_cast<std::size_t>(width);
}

}  // namespace

std::string format_quantity(std::optional<double> value, std::string_view unit, int decimals) {
  if (!value) return std::string(kUnknown);
  return fmt::format("{:.{}f}{}{}", *value, decimals, unit.empty() || unit.starts_with('%') ? "" : " ", unit);
}

std::string format_figure(std::optional<double> value) {
  if (!value) return std::string(kUnknown);
  const int decimals = *value > 0 ? std::clamp(3 - static_cast<int>(std::floor(std::log10(*value))), 0, 12) : 0;
  auto text = fmt::format("{:.{}f}", *value, decimals);
  for (auto end = text.size(); decimals == 0 && end > 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

std::string format_percent(std::optional<double> ratio) {
  return format_quantity(ratio ? std::optional(100 * *ratio) : std::nullopt, "%", 1);
}

std::string format_bytes(std::optional<double> bytes) {
  if (!bytes) return std::string(kUnknown);
  if (*bytes < kGibibyte) return format_quantity(*bytes / kMebibyte, "MiB");
  return format_quantity(*bytes / kGibibyte, "GiB", 1);
}

std::string format_local_time(WallTime time) {
  const std::time_t seconds = std::chrono::floor<std::chrono::seconds>(time.time_since_epoch()).count();
  std::tm parts{};
  localtime_r(&seconds, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%F %T", &parts)};
}

std::string format_elapsed(Duration span) {
  const Duration unit = span >= 24h ? Duration(1h) : (span >= 1h ? Duration(1min) : Duration(1s));
  return format_duration(span - span % unit);
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    if (&part != &parts.front()) text += separator;
    text += part;
  }
  return text;
}

std::string paragraphs(std::vector<std::string> blocks) {
  std::erase(blocks, "");
  return join(blocks, "\n");
}

std::size_t display_width(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) width += take_character(text);
  return width;
}

std::string clip(std::string_view text, std::size_t columns) {
  if (display_width(text) <= columns) return std::string(text);
  std::string kept;
  for (std::size_t width = 0; !text.empty();) {
    const std::string_view rest = text;
    width += take_character(text);
    if (width < columns || rest.front() == '\x1b') kept += rest.substr(0, rest.size() - text.size());
  }
  return kept + "…";
}

std::string wrap(std::string_view text, std::size_t columns, std::size_t indent) {
  std::vector<std::string> lines;
  for (const auto paragraph : split(text, '\n')) {
    lines.emplace_back();
    bool first = true;
    for (const auto word : split(paragraph, ' ')) {
      if (!first && indent + display_width(lines.back()) + 1 + display_width(word) > columns) {
        lines.emplace_back();
      } else if (!first) {
        lines.back() += ' ';
      }
      lines.back() += word;
      first = false;
    }
  }
  return join(lines, "\n" + std::string(indent, ' '));
}

}  // namespace gpuwatt
