// Energy by card and by account.

#include <fmt/format.h>

#include <limits>

#include "api/routes/routes.hpp"
#include "common/csv.hpp"
#include "daemon/accounting/energy_report.hpp"

namespace gpuwatt::routes {
namespace {

constexpr std::int64_t kDefaultGroups = 1'000;
/// A JSON tree takes ten times the memory of its text.
constexpr std::int64_t kMaxJsonEntries = 10'000;
constexpr std::int64_t kEveryGroup = std::numeric_limits<std::int32_t>::max();
constexpr std::string_view kCsvType = "text/csv; charset=utf-8";
constexpr std::size_t kCsvPartBytes = 256 * kKibibyte;

std::string csv_figures(std::optional<double> kwh, std::optional<double> cost, const EnergyReport& report) {
  return fmt::format("{},{},{}", csv_number(kwh), csv_number(cost), csv_text(report.currency));
}

std::string cards_csv(const EnergyReport& report) {
  std::string text =
      "period,start,gpu,name,kwh,cost,currency,partial,integrated,simulated,unmeasured_seconds,asleep_seconds\n";
  for (const GpuEnergy& gpu : report.gpus) {
    for (const PeriodEnergy& period : gpu.periods) {
      text += fmt::format("{},{},{},{},{},{},{},{},{},{}\n", period.label, format_time(period.start), csv_text(gpu.gpu),
                          csv_text(gpu.name), csv_figures(period.kwh, period.cost, report), period.partial,
                          gpu.integrated, gpu.simulated, period.gaps.unmeasured_seconds, period.gaps.asleep_seconds);
    }
  }
  return text;
}

/// The groups as CSV, a part at a time.
struct GroupsCsv {
  GroupsCsv(EnergyQuery its_query, bool with_names)
      : query(std::move(its_query)), sees_names(with_names), groups(query.limit, query.periods) {}

  std::string heading() const {
    return fmt::format("{}name,kind,kwh,cost,currency,estimated{},unmeasured_seconds\n",
                       query.periods ? "period,start," : "", query.demo ? ",simulated" : "");
  }

  std::string rows(EnergyGroup group) const {
    // Whoever asks for one name wants a sheet that adds up to that name's energy.
    if (group.kind == GroupKind::other && !query.name.empty() && query.limit == kEveryGroup) return "";
    if (!sees_names) privacy::withhold(group);
    const auto row = [&](std::optional<double> kwh, std::optional<double> cost, const Gaps& gaps) {
      return fmt::format("{},{},{},{}{},{}\n", csv_text(group.name), group.kind, csv_figures(kwh, cost, report),
                         group.estimated, query.demo ? ",true" : "", gaps.unmeasured_seconds);
    };
    if (!group.periods) return row(group.kwh, group.cost, report.gaps);
    std::string text;
    for (const PeriodEnergy& period : *group.periods)
      text +=
          fmt::format("{},{},{}", period.label, format_time(period.start), row(period.kwh, period.cost, period.gaps));
    return text;
  }

  const EnergyQuery query;
  const bool sees_names;
  EnergyGroups groups;
  EnergyReport report;
};

HttpResponse csv_part(Api& api, const std::shared_ptr<GroupsCsv>& csv, std::string text) {
  while (text.size() < kCsvPartBytes) {
    auto next = csv->groups.next(1);
    if (!next) return problem_response(next.error());
    if (next->empty()) return text_response(kCsvType, std::move(text));
    text += csv->rows(std::move(next->front()));
  }
  HttpResponse part = text_response(kCsvType, std::move(text));
  part.rest = std::get<Deferred>(api.query([&api, csv] { return csv_part(api, csv, ""); }));
  return part;
}

HttpResponse energy_response(Api& api, const EnergyQuery& query, const std::string& currency, bool csv,
                             bool sees_names) {
  const auto prices = api.accounting.prices.certain_prices();
  if (!prices) return problem_response(prices.error());
  const auto parts = csv && query.group ? std::make_shared<GroupsCsv>(query, sees_names) : nullptr;
  auto report =
      parts ? report_energy(api.history, **prices, query, &parts->groups) : report_energy(api.history, **prices, query);
  if (!report) return problem_response(report.error());
  report->currency = currency;
  if (!parts) return csv ? text_response(kCsvType, cards_csv(*report)) : json_response(*std::move(report));
  parts->report = *std::move(report);
  return csv_part(api, parts, parts->heading());
}

EnergyQuery read_energy_query(const Call& call, bool csv) {
  Query& parameters = call.query;
  const cctz::time_zone zone = call.settings->control.zone;
  const WallTime now = Instant::now().wall;
  EnergyQuery query{.by = parameters.choice<Period>("by").value_or(Period::day),
                    .demo = call.settings->demo,
                    .zone = zone,
                    .sample_interval = call.settings->control.interval};
  for (const GpuView& view : call.snapshot->gpus) query.present.push_back(view.gpu);
  query.to = parameters.time("to", now, zone).value_or(now);
  query.from = parameters.time("from", now, zone).value_or(default_energy_start(query.to, query.by, zone));
  parameters.require_order(query.from, query.to);
  query.group = parameters.choice<Grouping>("group");
  query.name = parameters.text("name").value_or("");
  const std::int64_t most = csv ? kEveryGroup : kMaxJsonEntries;
  query.limit = static_cast<std::size_t>(parameters.integer("limit", 1, most).value_or(csv ? most : kDefaultGroups));
  query.periods = parameters.choice("periods", {"true", "false"}) == "true";
  for (const char* key : {"name", "limit", "periods"}) {
    if (!query.group && parameters.text(key)) parameters.fail(key, "needs group=user, program or job");
  }
  return query;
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
  return call.api.query(
      [&api = call.api, currency = call.settings->currency, query, csv, sees_names = call.grant.sees_names()] {
        return energy_response(api, query, currency, csv, sees_names);
      });
}

}  // namespace gpuwatt::routes
