// Energy by card and by account, and its prices.

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "api/routes/routes.hpp"
#include "common/csv.hpp"
#include "common/text.hpp"
#include "daemon/accounting/energy_report.hpp"

namespace gpuwatt::routes {
namespace {

constexpr std::int64_t kDefaultGroups = 1'000;
/// A JSON tree takes ten times the memory of its text.
constexpr std::int64_t kMaxJsonEntries = 10'000;
constexpr Duration kLongestEffectivePrices = 400 * 24h;

std::string csv_figures(std::optional<double> kwh, std::optional<double> cost, const EnergyReport& report) {
  return fmt::format("{},{},{}", csv_number(kwh), csv_number(cost), csv_text(report.currency));
}

std::string cards_csv(const EnergyReport& report) {
  std::string text = "period,start,gpu,name,kwh,cost,currency,partial,integrated,simulated\n";
  for (const GpuEnergy& gpu : report.gpus) {
    for (const PeriodEnergy& period : gpu.periods) {
      text += fmt::format("{},{},{},{},{},{},{},{}\n", period.label, format_time(period.start), csv_text(gpu.gpu),
                          csv_text(gpu.name), csv_figures(period.kwh, period.cost, report), period.partial,
                          gpu.integrated, gpu.simulated);
    }
  }
  return text;
}

std::string groups_csv(const EnergyReport& report, const EnergyQuery& query) {
  std::string text = fmt::format("{}name,kind,kwh,cost,currency,estimated{}\n", query.periods ? "period,start," : "",
                                 query.demo ? ",simulated" : "");
  for (const EnergyGroup& group : *report.groups) {
    const auto row = [&](std::optional<double> kwh, std::optional<double> cost) {
      return fmt::format("{},{},{},{}{}\n", csv_text(group.name), group.kind, csv_figures(kwh, cost, report),
                         group.estimated, query.demo ? ",true" : "");
    };
    if (!group.periods) {
      text += row(group.kwh, group.cost);
      continue;
    }
    for (const PeriodEnergy& period : *group.periods)
      text += fmt::format("{},{},{}", period.label, format_time(period.start), row(period.kwh, period.cost));
  }
  return text;
}

HttpResponse csv_response(EnergyReport report, const EnergyQuery& query) {
  auto render = [report = std::move(report), query](bool sees_names) mutable {
    if (!sees_names) privacy::withhold(report);
    return query.group ? groups_csv(report, query) : cards_csv(report);
  };
  return {.content_type = "text/csv; charset=utf-8", .render = std::move(render)};
}

EnergyQuery read_energy_query(const Call& call, bool csv) {
  Query& parameters = call.query;
  const cctz::time_zone zone = call.settings->control.zone;
  const WallTime now = Instant::now().wall;
  EnergyQuery query{.by = parameters.choice<Period>("by").value_or(Period::day), .demo = call.settings->demo};
  query.to = parameters.time("to", now, zone).value_or(now);
  query.from = parameters.time("from", now, zone).value_or(default_energy_start(query.to, query.by, zone));
  parameters.require_order(query.from, query.to);
  query.group = parameters.choice<Grouping>("group");
  query.name = parameters.text("name").value_or("");
  const std::int64_t most = csv ? std::int64_t{kMaxGatheredGroups} : kMaxJsonEntries;
  query.limit = static_cast<std::size_t>(parameters.integer("limit", 1, most).value_or(csv ? most : kDefaultGroups));
  query.periods = parameters.choice("periods", {"true", "false"}) == "true";
  for (const char* key : {"name", "limit", "periods"}) {
    if (!query.group && parameters.text(key)) parameters.fail(key, "needs group=user, program or job");
  }
  return query;
}

/// Without an end, the dated prices are not limited on that side.
PriceList price_list(const Prices& prices, std::optional<WallTime> from, std::optional<WallTime> to,
                     const std::string& currency) {
  const WallTime now = Instant::now().wall;
  const auto& dated = *prices.dated;
  const auto first = std::ranges::upper_bound(dated, from.value_or(WallTime::min()), {}, &PriceSpan::to);
  const auto last = std::ranges::lower_bound(first, dated.end(), to.value_or(WallTime::max()), {}, &PriceSpan::from);
  const WallTime end = to.value_or(std::max(from.value_or(now), now) + 48h);
  const WallTime start = from.value_or(std::min(end, now) - 24h);
  auto steps = prices.steps(std::max(start, end - kLongestEffectivePrices), end);
  const bool more =
      std::max(last - first, std::ssize(steps)) > kMaxJsonEntries || end - start > kLongestEffectivePrices;
  steps.erase(steps.begin(), steps.end() - std::min(std::ssize(steps), kMaxJsonEntries));
  return {
      currency, prices.at(now).per_kwh, {last - std::min(last - first, kMaxJsonEntries), last}, more, std::move(steps)};
}

}  // namespace

Routed get_energy(const Call& call) {
  const bool csv = call.query.choice("format", {"json", "csv"}) == "csv";
  EnergyQuery query = read_energy_query(call, csv);
  if (call.query.error()) return *call.query.error();
  // Whether a name has energy would give the name away.
  if (!query.name.empty() && !call.grant.sees_names())
    return reply(deny(call.request, call.settings->access, Role::read));
  for (const std::string& name : call.query.keywords("gpu")) {
    const auto view = call.snapshot->find_gpu(name);
    if (!view) return view.error();
    query.gpus.push_back((*view)->gpu->id);
  }
  return call.api.query([&api = call.api, settings = call.settings, query, csv] {
    static_cast<void>(api.accounting.prices.load());  // What keeps the prices from being read fails the query too.
    auto report = report_energy(api.history, *api.accounting.prices.prices(), query);
    if (!report) return problem_response(report.error());
    report->currency = settings->currency;
    return csv ? csv_response(*std::move(report), query) : json_response(*std::move(report));
  });
}

Routed get_prices(const Call& call) {
  const PageQuery range = call.page();
  if (call.query.error()) return *call.query.error();
  return call.api.query([&book = call.api.accounting.prices, settings = call.settings, range] {
    if (const auto loaded = book.load(); !loaded) return problem_response(loaded.error());
    return json_response(price_list(*book.prices(), range.from, range.to, settings->currency));
  });
}

Routed put_prices(const Call& call) {
  const auto body =
      call.json(R"({"prices": [{"from": "2026-12-25T09:00:00Z", "to": "2026-12-25T10:00:00Z", "per_kwh": 0.31}]})");
  if (!body) return body.error();
  const WallTime now = Instant::now().wall;
  auto spans = parse_price_spans(*body, now, call.settings->control.zone);
  if (!spans) return spans.error();
  const std::string& currency = call.settings->currency;
  if (const auto given = Fields(*body).text("currency"); given && to_lower(*given) != to_lower(currency))
    return bad_input(fmt::format("currency: the daemon's is {}, and it converts nothing", quote(currency)));

  return call.api.save(
      [&book = call.api.accounting.prices, currency, now, spans = *std::move(spans), actor = call.grant.actor] {
        if (const auto saved = book.set(spans); !saved) return problem_response(saved.error());
        const WallTime from = spans.empty() ? now : spans.front().from;
        const WallTime to = spans.empty() ? now : spans.back().to;
        spdlog::info("{} prices were set, from {} to {} ({})", spans.size(), format_time(from), format_time(to), actor);
        return json_response(price_list(*book.prices(), from, to, currency));
      });
}

}  // namespace gpuwatt::routes
