#include "daemon/accounting/price_copy.hpp"

#include <fmt/format.h>

#include <iterator>

#include "common/text.hpp"

namespace gpuwatt {
namespace {

constexpr std::string_view kCopyHeading = "gpuwatt prices 1\n";
constexpr std::string_view kCopyEnd = "\nend\n";

bool add_copied_line(std::string_view line, StoredPrices& prices) {
  const auto words = split(line, '\t');
  const auto first = words.size() > 1 ? parse_integer(words[0]) : std::nullopt;
  if (!first) return false;
  const WallTime from{Duration(*first)};
  if (words.size() == 2) return prices.rate_log.emplace(from, words[1]).second;
  const PriceSpan span{from, WallTime(Duration(parse_integer(words[1]).value_or(*first))), parse_number(words[2])};
  const bool in_order = span.from < span.to && (prices.dated.empty() || prices.dated.back().to <= from);
  prices.dated.push_back(span);
  return in_order && span.per_kwh;
}

}  // namespace

std::string price_copy_text(const std::vector<PriceSpan>& dated, const RateLog& rate_log) {
  std::string text(kCopyHeading);
  const auto out = std::back_inserter(text);
  for (const auto& [made, json] : rate_log) fmt::format_to(out, "{}\t{}\n", made.time_since_epoch().count(), json);
  for (const auto& [from, to, per_kwh] : dated)
    fmt::format_to(out, "{}\t{}\t{}\n", from.time_since_epoch().count(), to.time_since_epoch().count(), *per_kwh);
  return text.append(kCopyEnd);
}

std::optional<StoredPrices> parse_price_copy(std::string_view text) {
  if (!text.starts_with(kCopyHeading)) return std::nullopt;
  text.remove_prefix(kCopyHeading.size());
  if (!text.ends_with(kCopyEnd)) return std::nullopt;
  text.remove_suffix(kCopyEnd.size());
  StoredPrices prices;
  for (const std::string_view line : split(text, '\n')) {
    if (!line.empty() && !add_copied_line(line, prices)) return std::nullopt;
  }
  return prices;
}

}  // namespace gpuwatt
