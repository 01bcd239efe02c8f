#include "daemon/accounting/price_request.hpp"

#include <algorithm>

#include "common/time_input.hpp"
#include "protocol/parse.hpp"
#include "protocol/wording/history.hpp"

namespace gpuwatt {
namespace {

/// Its times are text or unix seconds.
struct TypedPrice {  // NOLINT(bugprone-exception-escape): it misreads Json's constructor.
  Json from;
  Json to;
  std::optional<double> per_kwh;

  GPUWATT_FIELDS(from, to, per_kwh)
  GPUWATT_RULES({.key = "per_kwh", .min = -kMaxPerKwh, .max = kMaxPerKwh, .typed = true})
};

struct PriceBody {  // NOLINT(bugprone-exception-escape)
  std::optional<std::vector<TypedPrice>> prices;
  std::optional<TypedPrice> rate;
  Json tariffs_from;
  std::optional<bool> replace;
  std::optional<std::string> currency;

  GPUWATT_FIELDS(prices, rate, tariffs_from, replace, currency)
  // What a GET or a PUT gives can be put back as it is.
  GPUWATT_RULES({.key = "now_per_kwh", .ignored = true}, {.key = "more", .ignored = true},
                {.key = "effective", .ignored = true}, {.key = "rates", .ignored = true},
                {.key = "time_zone", .ignored = true}, {.key = "changed", .ignored = true},
                {.key = "message", .ignored = true}, {.key = "why", .ignored = true})
};

/// A missing start is now, and a missing end never comes.
Result<PriceSpan> read_span(const TypedPrice& typed, WallTime now, const cctz::time_zone& zone) {
  const auto text = [](const Json& time) { return time.is_string() ? time.get<std::string>() : dump_json(time); };
  const auto from = typed.from.is_null() ? now : parse_coming_time(text(typed.from), now, zone);
  if (!from) return bad_input("from: " + from.error().message());
  const auto to = typed.to.is_null() ? WallTime::max() : parse_coming_time(text(typed.to), now, zone, *from);
  if (!to) return bad_input("to: " + to.error().message());
  if (*to > *from) return PriceSpan{*from, *to, typed.per_kwh};
  return bad_input(
      fmt::format("to: {} must be after from, {}", format_in_zone(*to, zone), format_in_zone(*from, zone)));
}

Result<std::vector<PriceSpan>> read_spans(const std::vector<TypedPrice>& typed, const Json& given, WallTime now,
                                          const cctz::time_zone& zone) {
  std::vector<PriceSpan> spans;
  for (const TypedPrice& entry : typed) {
    auto span = read_span(entry, now, zone);
    if (entry.from.is_null() || entry.to.is_null()) span = bad_input("a dated price needs both from and to");
    if (!given[spans.size()].contains("per_kwh"))
      span = bad_input("per_kwh: give a number, or null to remove the prices of this time");
    if (!span) return bad_input(fmt::format("prices[{}]: {}", spans.size(), span.error().message()));
    spans.push_back(*span);
  }
  std::ranges::sort(spans, {}, &PriceSpan::from);
  const auto clash = std::ranges::adjacent_find(spans, [](auto& span, auto& next) { return next.from < span.to; });
  if (clash == spans.end()) return spans;
  return bad_input(why::prices_overlap(format_time(clash[1].from)));
}

/// Either end may be open.
Reason span_in_words(WallTime from, WallTime to, const cctz::time_zone& zone) {
  const auto local = [&](WallTime time) { return format_in_zone(time, zone); };
  if (from == WallTime::min())
    return to == WallTime::max() ? why::at_all_times_ever() : why::before_time(local(to), zone.name());
  if (to == WallTime::max()) return why::from_time_on(local(from), zone.name());
  return why::between_times(local(from), local(to), zone.name());
}

}  // namespace

Result<PriceRequest> parse_price_request(const Json& body, const std::string& currency, WallTime now,
                                         const cctz::time_zone& zone) {
  const auto typed = parse_strictly<PriceBody>(body);
  if (!typed) return typed.error();
  const auto& [prices, rate, tariffs_from, replace, given_currency] = *typed;
  if (int{prices.has_value()} + int{rate.has_value()} + int{!tariffs_from.is_null()} != 1)
    return bad_input("give one of prices, rate and tariffs_from");
  if (given_currency && to_lower(*given_currency) != to_lower(currency))
    return bad_input(why::other_currency(currency));

  PriceRequest request{.replace = replace.value_or(prices.has_value()), .zone = zone};
  if (prices) {
    auto spans = read_spans(*prices, body["prices"], now, zone);
    if (!spans) return spans.error();
    request.spans = *std::move(spans);
    return request;
  }
  if (rate && !(rate->per_kwh >= 0)) return bad_input("rate: per_kwh: give a number that is not negative");
  const TypedPrice start = rate.value_or(TypedPrice{tariffs_from});
  const auto span = read_span(start, now, zone);
  if (!span) return span.error();
  if (!rate && span->from > now) return bad_input(why::tariffs_apply_already());
  request.change = {.kind = rate ? RateChangeKind::rate : RateChangeKind::tariffs,
                    .from = span->from,
                    .to = start.to.is_null() ? std::nullopt : std::optional(span->to),
                    .dated = !start.from.is_null(),
                    .replace = request.replace,
                    .per_kwh = span->per_kwh};
  return request;
}

Reason describe(const PriceRequest& request, const Prices& prices) {
  const auto& [spans, replace, change, zone] = request;
  if (change && change->kind == RateChangeKind::tariffs)
    return why::tariffs_backdated(prices.configured.tariffs.size(), span_in_words(change->from, WallTime::max(), zone));
  if (change) {
    const auto next = prices.rates.upper_bound(change->from);
    const bool last = next == prices.rates.end();
    const Reason span = span_in_words(std::prev(next)->first, last ? WallTime::max() : next->first, zone);
    if (last || !next->second) return why::rate_set(*change->per_kwh, span);
    return why::rate_set_before_another(*change->per_kwh, span, *next->second);
  }
  if (spans.empty()) return why::no_prices_given();
  const Reason span = span_in_words(spans.front().from, spans.back().to, zone);
  if (spans.size() > 1) return why::dated_prices_set(spans.size(), span);
  return spans[0].per_kwh ? why::dated_price_set(*spans[0].per_kwh, span) : why::dated_prices_removed(span);
}

}  // namespace gpuwatt
