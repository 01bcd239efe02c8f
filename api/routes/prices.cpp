// The price of energy.

#include <algorithm>

#include "api/routes/routes.hpp"

namespace gpuwatt::routes {
namespace {

/// A JSON tree takes ten times the memory of its text.
constexpr std::int64_t kMaxListedPrices = 10'000;
constexpr Duration kLongestEffectivePrices = 400 * 24h;

/// Without an end, the dated prices are not limited on that side.
PriceList price_list(const Prices& prices, std::optional<WallTime> from, std::optional<WallTime> to,
                     const ApiSettings& settings) {
  const WallTime now = Instant::now().wall;
  const auto& dated = *prices.dated;
  const auto first = std::ranges::upper_bound(dated, from.value_or(WallTime::min()), {}, &PriceSpan::to);
  const auto last = std::ranges::lower_bound(first, dated.end(), to.value_or(WallTime::max()), {}, &PriceSpan::from);
  const WallTime end = to.value_or(std::max(from.value_or(now), now) + 48h);
  const WallTime start = from.value_or(std::min(end, now) - 24h);
  auto steps = prices.steps(std::max(start, end - kLongestEffectivePrices), end);
  const bool more =
      std::max(last - first, std::ssize(steps)) > kMaxListedPrices || end - start > kLongestEffectivePrices;
  steps.erase(steps.begin(), steps.end() - std::min(std::ssize(steps), kMaxListedPrices));
  PriceList list{
      settings.currency, prices.at(now).per_kwh,      {last - std::min(last - first, kMaxListedPrices), last}, more,
      std::move(steps),  settings.control.zone.name()};
  for (const auto& [since, per_kwh] : prices.rates) {
    const bool is_first = since == WallTime::min();
    if (per_kwh || !is_first) list.rates.push_back({is_first ? std::nullopt : std::optional(since), per_kwh});
  }
  return list;
}

}  // namespace

Routed get_prices(const Call& call) {
  const PageQuery range = call.page();
  if (call.query.error()) return *call.query.error();
  return call.api.query([&book = call.api.accounting.prices, settings = call.settings, range] {
    const auto prices = book.certain_prices();
    return prices ? json_response(price_list(**prices, range.from, range.to, *settings))
                  : problem_response(prices.error());
  });
}

Routed put_prices(const Call& call) {
  const auto body =
      call.json(R"({"prices": [{"from": "2026-12-25T09:00:00Z", "to": "2026-12-25T10:00:00Z", "per_kwh": 0.31}]})");
  if (!body) return body.error();
  const WallTime now = Instant::now().wall;
  auto request = parse_price_request(*body, call.settings->currency, now, call.settings->control.zone);
  if (!request) return request.error();

  return call.api.save(
      [&api = call.api, settings = call.settings, now, request = *std::move(request), actor = call.grant.actor] {
        const auto changed = api.accounting.prices.change(request, actor);
        if (!changed) return problem_response(changed.error());
        const auto prices = api.accounting.prices.prices();
        const Reason reason = describe(request, *prices);
        if (*changed)
          api.controller.announce({.time = now, .type = EventType::prices_changed, .actor = actor, .reason = reason});
        const auto& spans = request.spans;
        const PriceList list = spans.empty() ? price_list(*prices, now, now, *settings)
                                             : price_list(*prices, spans.front().from, spans.back().to, *settings);
        return json_response(PriceChange{list, *changed, reason});
      });
}

}  // namespace gpuwatt::routes
