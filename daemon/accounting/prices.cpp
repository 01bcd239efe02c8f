#include "daemon/accounting/prices.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/time_input.hpp"
#include "daemon/policy/conditions.hpp"

namespace gpuwatt {
namespace {

constexpr double kMaxPerKwh = 1e6;

/// Finds the steps at times that never go back, and asks each tariff's schedule only at its own edges.
class PriceCursor {
 public:
  explicit PriceCursor(const Prices& prices)
      : prices_(prices), phases_(prices.tariffs.size(), {.until = WallTime::min()}) {}

  PriceStep at(WallTime time) {
    const auto& dated = *prices_.dated;
    const auto span = std::ranges::upper_bound(dated, time, {}, &PriceSpan::to);
    if (span != dated.end() && span->from <= time) return {{time, span->to, span->per_kwh}, PriceSource::dated};
    WallTime end = span != dated.end() ? span->from : WallTime::max();
    for (std::size_t i = 0; i < phases_.size(); ++i) {
      const Tariff& tariff = prices_.tariffs[i];
      SchedulePhase& phase = phases_[i];
      if (phase.until && *phase.until <= time) phase = phase_at(tariff.schedule, time, prices_.zone);
      end = std::min(end, phase.until.value_or(end));
      if (phase.active) return {{time, end, tariff.per_kwh}, PriceSource::tariff};
    }
    return {{time, end, prices_.base_per_kwh}, prices_.base_per_kwh ? PriceSource::price_per_kwh : PriceSource::none};
  }

 private:
  const Prices& prices_;
  std::vector<SchedulePhase> phases_;
};

Result<PriceSpan> parse_price_span(const Json& entry, WallTime now, const cctz::time_zone& zone) {
  Fields fields(entry, {"from", "to", "per_kwh"});
  fields.require({"from", "to"});
  const auto time = [&](std::string_view key) {
    const Json* value = fields.find(key);
    const auto text = value != nullptr && value->is_number() ? value->dump() : fields.text(key).value_or("");
    return fields.accept(key, parse_typed_time(text, now, zone)).value_or(now);
  };
  const PriceSpan span{time("from"), time("to"), read_typed_number(fields, "per_kwh", -kMaxPerKwh, kMaxPerKwh)};
  if (!entry.contains("per_kwh")) fields.fail("per_kwh", "give a number, or null to remove the prices of this time");
  if (span.to <= span.from) fields.fail("to", "must be after from");
  if (fields.error()) return bad_input(fields.error()->message);
  return span;
}

}  // namespace

Result<Tariff> parse_tariff(const Json& table) {
  Fields fields(table, {"per_kwh", "when"});
  fields.require({"per_kwh"});
  const auto per_kwh = read_typed_number(fields, "per_kwh", -kMaxPerKwh, kMaxPerKwh);
  if (fields.error()) return bad_input(fields.error()->message);
  const Json* when = fields.find("when");
  if (when == nullptr) return Tariff{*per_kwh};
  if (const auto error = Fields(*when, {"days", "from", "to", "zone"}).error())
    return bad_input("when: " + error->message);
  When wording;
  const auto conditions = parse_conditions(*when, wording);
  if (!conditions) return bad_input(conditions.error().message);
  return Tariff{*per_kwh, conditions->schedule.value_or(Schedule())};
}

Result<std::vector<PriceSpan>> parse_price_spans(const Json& body, WallTime now, const cctz::time_zone& zone) {
  // What a GET gives can be put back as it is.
  Fields fields(body, {"prices", "currency", "now_per_kwh", "more", "effective"});
  fields.require({"prices"});
  if (!fields.error() && !body["prices"].is_array()) fields.fail("prices", "expected a list");
  if (fields.error()) return bad_input(fields.error()->message);
  std::vector<PriceSpan> spans;
  for (const Json& entry : body["prices"]) {
    const auto span = parse_price_span(entry, now, zone);
    if (!span) return bad_input(fmt::format("prices[{}]: {}", spans.size(), span.error().message()));
    spans.push_back(*span);
  }
  std::ranges::sort(spans, {}, &PriceSpan::from);
  const auto clash = std::ranges::adjacent_find(spans, [](auto& span, auto& next) { return next.from < span.to; });
  if (clash == spans.end()) return spans;
  return bad_input(fmt::format("two of the prices cover {}. Where the clocks go back, give times with their offset",
                               format_time(clash[1].from)));
}

PriceStep Prices::at(WallTime time) const {
  return PriceCursor(*this).at(time);
}

std::vector<PriceStep> Prices::steps(WallTime from, WallTime to) const {
  std::vector<PriceStep> all;
  for (PriceCursor cursor(*this); from < to; from = all.back().to) {
    const PriceStep step = cursor.at(from);
    if (all.empty() || all.back().per_kwh != step.per_kwh || all.back().source != step.source) all.push_back(step);
    all.back().to = std::min(step.to, to);
  }
  return all;
}

}  // namespace gpuwatt
