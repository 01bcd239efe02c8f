#include "daemon/accounting/prices.hpp"

#include <algorithm>

#include "daemon/policy/conditions.hpp"
#include "protocol/parse.hpp"

namespace gpuwatt {
namespace {

struct TariffSpec {
  double per_kwh = 0;
  Omittable<When> when;

  GPUWATT_FIELDS(per_kwh, when)
  GPUWATT_RULES({.key = "per_kwh", .min = -kMaxPerKwh, .max = kMaxPerKwh, .required = true, .typed = true})
};

/// Finds the steps at times that never go back, and asks each tariff's schedule only at its own edges.
class PriceCursor {
 public:
  explicit PriceCursor(const Prices& prices) : prices_(prices) {}

  PriceStep at(WallTime time) {
    const auto& dated = *prices_.dated;
    const auto span = std::ranges::upper_bound(dated, time, {}, &PriceSpan::to);
    if (span != dated.end() && span->from <= time) return {{time, span->to, span->per_kwh}, PriceSource::dated};
    WallTime end = span != dated.end() ? span->from : WallTime::max();
    const std::vector<Tariff>& tariffs = entry_at(prices_.tariffs, time, end);
    if (std::exchange(tariffs_, &tariffs) != &tariffs) phases_.assign(tariffs.size(), {.until = WallTime::min()});
    for (std::size_t i = 0; i < phases_.size(); ++i) {
      SchedulePhase& phase = phases_[i];
      if (phase.until && *phase.until <= time) phase = phase_at(tariffs[i].schedule, time, cctz::utc_time_zone());
      end = std::min(end, phase.until.value_or(end));
      if (phase.active) return {{time, end, tariffs[i].per_kwh}, PriceSource::tariff};
    }
    const std::optional<double> rate = entry_at(prices_.rates, time, end);
    return {{time, end, rate}, rate ? PriceSource::price_per_kwh : PriceSource::none};
  }

 private:
  /// Brings `end` forward to the next entry.
  template <typename T>
  static const T& entry_at(const std::map<WallTime, T>& timeline, WallTime time, WallTime& end) {
    const auto next = timeline.upper_bound(time);
    if (next != timeline.end()) end = std::min(end, next->first);
    return std::prev(next)->second;
  }

  const Prices& prices_;
  const std::vector<Tariff>* tariffs_ = nullptr;
  std::vector<SchedulePhase> phases_;
};

}  // namespace

Result<Tariff> parse_tariff(const Json& table) {
  auto spec = parse_strictly<TariffSpec>(table);
  if (!spec) return spec.error();
  Tariff tariff{spec->per_kwh, {}, dump_json(table)};
  if (!spec->when) return tariff;
  if (const auto error = Fields(table["when"], {"months", "days", "from", "to", "zone"}).error())
    return bad_input("when: " + error->message);
  const auto conditions = conditions_of(*spec->when);
  if (!conditions) return bad_input(conditions.error().message);
  tariff.schedule = conditions->schedule.value_or(Schedule());
  return tariff;
}

void Prices::apply(const RateChange& change) {
  if (change.kind == RateChangeKind::rate) return set_rate(change);
  if (change.kind == RateChangeKind::tariffs) return set_tariffs(change.from, configured);
  if (change.tariffs_differ(configured)) {
    const bool priced = has_rate() || tariffs.size() > 1 || !tariffs.begin()->second.empty();
    set_tariffs(priced ? change.from : WallTime::min(), change);
  }
  if (change.per_kwh != configured.per_kwh) {
    // If the clock was set back, the earlier configuration's rate must not come round again.
    if (change.from < configured.from) rates.erase(configured.from);
    set_rate(change);
  }
  configured = change;
}

bool Prices::has_rate() const {
  return std::ranges::any_of(rates, [](const auto& entry) { return entry.second.has_value(); });
}

void Prices::set_rate(const RateChange& change) {
  const WallTime from = change.dated || has_rate() ? change.from : WallTime::min();
  if (change.to) rates.try_emplace(*change.to, rate_at(*change.to));
  if (change.to || change.replace)
    rates.erase(rates.upper_bound(from), change.to ? rates.find(*change.to) : rates.end());
  const auto next = std::next(rates.insert_or_assign(from, change.per_kwh).first);
  // The same rate, set again from an earlier date, has one start.
  if (next != rates.end() && next->second == change.per_kwh) rates.erase(next);
}

void Prices::set_tariffs(WallTime from, const RateChange& source) {
  cctz::time_zone zone;
  cctz::load_time_zone(source.zone, &zone);
  tariffs.erase(tariffs.upper_bound(from), tariffs.end());
  std::vector<Tariff>& list = tariffs[from] = {};
  for (const std::string& json : source.tariffs) {
    auto tariff = parse_tariff(Json::parse(json, nullptr, false));
    if (!tariff) continue;
    tariff->schedule.zone = tariff->schedule.zone.value_or(zone);
    list.push_back(*std::move(tariff));
  }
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
