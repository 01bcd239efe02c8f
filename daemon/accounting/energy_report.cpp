#include "daemon/accounting/energy_report.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "common/units.hpp"
#include "protocol/codec.hpp"
#include "protocol/wording/history.hpp"

namespace gpuwatt {
namespace {

constexpr std::size_t kMaxPeriods = 1000;
/// A long range is read in parts, which bounds both the memory and how long other readers wait.
constexpr Duration kEnergyReadSpan = 8 * 24h;
/// A card that is first seen this much later than another was fitted later.
constexpr Duration kLatestFirstSample = 1min;
/// The time since a card's latest sample is no gap until it is this much more than two intervals.
constexpr Duration kSampleDelay = 3s;

/// The start of the local hour, day or month after the one that `time` is in.
WallTime next_bound(WallTime time, Period by, const cctz::time_zone& zone) {
  const cctz::civil_second local = cctz::convert(time, zone);
  if (by == Period::month) return cctz::convert(cctz::civil_month(local) + 1, zone);
  if (by == Period::day) return cctz::convert(cctz::civil_day(local) + 1, zone);
  // Counted in seconds, so that the hour which daylight saving repeats comes twice.
  return std::chrono::floor<std::chrono::seconds>(time) +
         std::chrono::seconds(cctz::civil_second(cctz::civil_hour(local) + 1) - local);
}

/// The periods between the bounds, without their energy.
std::vector<PeriodEnergy> periods_of(const std::vector<WallTime>& bounds, Period by, const cctz::time_zone& zone) {
  const char* const label = by == Period::month ? "%Y-%m" : (by == Period::day ? "%Y-%m-%d" : "%Y-%m-%d %H:00");
  const auto is_bound = [&](WallTime time) { return next_bound(time - 1ms, by, zone) == time; };
  const WallTime now = Instant::now().wall;
  std::vector<PeriodEnergy> periods;
  for (std::size_t i = 0; i + 1 < bounds.size(); ++i) {
    periods.push_back({.start = bounds[i],
                       .label = cctz::format(label, bounds[i], zone),
                       .partial = !is_bound(bounds[i]) || !is_bound(bounds[i + 1]) || bounds[i + 1] > now});
  }
  return periods;
}

/// A range, cut wherever the period or the price changes.
struct Slices {
  Slices(const std::vector<WallTime>& period_bounds, const std::vector<PriceStep>& steps) : bounds{steps.front().from} {
    for (const PriceStep& step : steps) {
      while (bounds.back() < step.to) {
        const auto period_end = std::ranges::upper_bound(period_bounds, bounds.back());
        periods.push_back(static_cast<std::size_t>(period_end - period_bounds.begin() - 1));
        per_kwh.push_back(step.per_kwh);
        bounds.push_back(std::min(*period_end, step.to));
      }
    }
  }

  std::vector<WallTime> bounds;
  std::vector<std::size_t> periods;
  std::vector<std::optional<double>> per_kwh;
};

bool is_present(const EnergyUse& use, const EnergyQuery& query) {
  return std::ranges::any_of(query.present, [&](const auto& gpu) {
    return gpu->id == use.gpu && gpu->model == use.model && gpu->simulated == use.simulated;
  });
}

/// The time in which a card should have been measured: not the future, nor before it was fitted or after it was taken
/// out.
std::pair<WallTime, WallTime> expected_range(const EnergyUse& use, const std::vector<EnergyUse>& all,
                                             const EnergyQuery& query) {
  const Coverage& own = use.coverage;
  const WallTime now = Instant::now().wall;
  const bool fitted_later = own.first_seen <= now && std::ranges::any_of(all, [&](const EnergyUse& other) {
                              return other.coverage.first_seen < own.first_seen - kLatestFirstSample;
                            });
  const bool taken_out = !query.present.empty() && !is_present(use, query);
  const bool sample_due = now - own.last_seen <= 2 * query.sample_interval + kSampleDelay;
  return {fitted_later ? own.first_seen : WallTime(), taken_out || sample_due ? std::min(own.last_seen, now) : now};
}

void take_greatest(Gaps& greatest, const Gaps& gaps) {
  greatest = {std::max(greatest.unmeasured_seconds, gaps.unmeasured_seconds),
              std::max(greatest.asleep_seconds, gaps.asleep_seconds)};
}

/// Sums slices by card, by period and by group.
class EnergySums {
 public:
  EnergySums(const EnergyQuery& query, std::size_t periods, EnergyGroups* groups = nullptr)
      : query_(query), totals_(periods), groups_(groups) {}

  void add(const std::vector<EnergyUse>& uses, const Slices& slices) {
    for (const EnergyUse& use : uses) {
      if (!listed(use)) continue;
      std::vector<PricedEnergy>& periods = periods_of_card(use);
      for (std::size_t slice = 0; slice < use.joules.size(); ++slice) {
        if (!use.joules[slice]) continue;
        const auto energy = PricedEnergy::of(*use.joules[slice], slices.per_kwh[slice]);
        periods[slices.periods[slice]].add(energy);
        if (in_total(use)) totals_[slices.periods[slice]].add(energy);
      }
      if (in_total(use)) add_parts(use, slices);
    }
  }

  PricedEnergy total() const { return sum_of(totals_); }

  /// `cards` have their coverage, for the periods between `bounds`. The report has those periods already.
  void finish(const std::vector<EnergyUse>& cards, const std::vector<WallTime>& bounds, EnergyReport& report) {
    for (const EnergyUse& use : cards) {
      if (!listed(use)) continue;
      const GpuEnergy& card =
          report.gpus.emplace_back(card_energy(use, expected_range(use, cards, query_), bounds, report.periods));
      if (!card.in_total) continue;
      take_greatest(report.gaps, card.gaps);
      for (std::size_t i = 0; i < totals_.size(); ++i) take_greatest(report.periods[i].gaps, card.periods[i].gaps);
    }
    for (std::size_t i = 0; i < totals_.size(); ++i) report.periods[i] = totals_[i].in(report.periods[i]);
    report.total_kwh = total().kwh();
    report.total_cost = total().cost();
    report.unpriced_kwh = *PricedEnergy{total().unpriced_joules}.kwh();
    if (saved_.joules)
      report.savings = {*saved_.kwh(), saved_.cost(), *rounded(lost_seconds_), *PricedEnergy{covered_joules_}.kwh()};
  }

 private:
  bool listed(const EnergyUse& use) const {
    return query_.gpus.empty() || std::ranges::count(query_.gpus, use.gpu) > 0;
  }
  bool in_total(const EnergyUse& use) const { return counts_in_total(use, query_.demo, !query_.gpus.empty()); }

  static PricedEnergy sum_of(const std::vector<PricedEnergy>& parts) {
    PricedEnergy all;
    for (const PricedEnergy& part : parts) all.add(part);
    return all;
  }

  std::vector<PricedEnergy>& periods_of_card(const EnergyUse& use) {
    return cards_.try_emplace({use.gpu, use.model, use.simulated}, totals_.size()).first->second;
  }

  GpuEnergy card_energy(const EnergyUse& use, std::pair<WallTime, WallTime> expected,
                        const std::vector<WallTime>& bounds, const std::vector<PeriodEnergy>& periods) {
    const std::vector<PricedEnergy>& sums = periods_of_card(use);
    const PricedEnergy all = sum_of(sums);
    GpuEnergy card{use.gpu,    use.name, use.integrated, use.simulated,          all.kwh(),
                   all.cost(), {},       in_total(use),  is_present(use, query_)};
    for (std::size_t i = 0; i < sums.size(); ++i) {
      const Duration due = std::min(bounds[i + 1], expected.second) - std::max(bounds[i], expected.first);
      const Duration rested = use.coverage.rested[i];
      const Gaps gaps{to_seconds(std::max(due - use.coverage.measured[i] - rested, 0ms)), to_seconds(rested)};
      card.periods.emplace_back(sums[i].in(periods[i])).gaps = gaps;
      card.gaps = {*rounded(card.gaps.unmeasured_seconds + gaps.unmeasured_seconds),
                   *rounded(card.gaps.asleep_seconds + gaps.asleep_seconds)};
    }
    return card;
  }

  bool wanted(const GroupKey& key) const {
    if (query_.name.empty()) return true;
    const auto matches = [&](const std::string& name) {
      return name == query_.name || ::fnmatch(query_.name.c_str(), name.c_str(), FNM_CASEFOLD) == 0;
    };
    const std::string label = key.label();
    // People know a job as "4242", without its kind.
    return matches(label) || (query_.group == Grouping::job && matches(label.substr(label.find(':') + 1)));
  }

  void add_parts(const EnergyUse& use, const Slices& slices) {
    for (const auto& [slice, saving] : use.savings) {
      saved_.add(PricedEnergy::of(saving.joules, slices.per_kwh[slice]));
      lost_seconds_ += saving.lost_seconds;
      covered_joules_ += saving.covered_joules;
    }
    for (const GroupUse& part : use.groups) {
      groups_->add(wanted(part.group) ? part.group : GroupKey{GroupKind::other}, slices.periods[part.period],
                   PricedEnergy::of(part.joules, slices.per_kwh[part.period]), part.estimated);
    }
  }

  const EnergyQuery& query_;
  std::map<std::tuple<std::string, std::string, bool>, std::vector<PricedEnergy>> cards_;
  std::vector<PricedEnergy> totals_;
  EnergyGroups* groups_;
  PricedEnergy saved_;
  double lost_seconds_ = 0;
  double covered_joules_ = 0;
};

/// From the first to the last of the periods in which anything was measured.
std::pair<WallTime, WallTime> measured_range(const std::vector<EnergyUse>& uses, const std::vector<WallTime>& bounds) {
  std::pair range(bounds.back(), bounds.front());
  for (const EnergyUse& use : uses) {
    for (std::size_t i = 0; i < use.joules.size(); ++i) {
      if (use.joules[i]) range = {std::min(range.first, bounds[i]), std::max(range.second, bounds[i + 1])};
    }
  }
  return range;
}

/// `by_period` is the energy between `bounds`, which is enough if it has one price and no groups.
Status gather_energy(const History& history, const Prices& prices, const EnergyQuery& query,
                     const std::vector<WallTime>& bounds, const std::vector<EnergyUse>& by_period, EnergySums& sums) {
  if (PriceStep first = prices.at(query.from); first.to >= query.to && !query.group) {
    first.to = query.to;
    sums.add(by_period, Slices(bounds, {first}));
    return {};
  }
  for (auto [from, end] = measured_range(by_period, bounds); from < end;) {
    // On a whole hour, so that no stored row is cut.
    const WallTime to = std::min<WallTime>(std::chrono::floor<std::chrono::hours>(from) + kEnergyReadSpan, end);
    const Slices slices(bounds, prices.steps(std::exchange(from, to), to));
    const auto uses = history.energy(slices.bounds, {query.group});
    if (!uses) return uses.error();
    sums.add(*uses, slices);
  }
  return {};
}

}  // namespace

WallTime default_energy_start(WallTime to, Period by, const cctz::time_zone& zone) {
  const cctz::civil_second last = cctz::convert(to - 1ms, zone);
  const cctz::civil_day first =
      by == Period::month ? cctz::civil_day(cctz::civil_month(last) - 11) : cctz::civil_day(last) - 6;
  return std::max<WallTime>(cctz::convert(first, zone), WallTime());
}

Result<EnergyReport> report_energy(const History& history, const Prices& prices, EnergyQuery query,
                                   EnergyGroups* groups) {
  const auto range = history.exact_range(query.from, query.to);
  if (!range) return range.error();
  std::tie(query.from, query.to) = *range;
  std::vector bounds{query.from};
  while (bounds.back() < query.to) {
    if (bounds.size() > kMaxPeriods) return bad_input(why::too_many_periods(kMaxPeriods, query.by));
    bounds.push_back(std::min(next_bound(bounds.back(), query.by, query.zone), query.to));
  }
  const auto cards = history.energy(bounds, {.coverage = true});
  if (!cards) return cards.error();
  EnergySums sums(query, bounds.size() - 1, groups);
  if (const auto gathered = gather_energy(history, prices, query, bounds, *cards, sums); !gathered)
    return gathered.error();

  EnergyReport report{query.from, query.to, query.by, query.zone.name(), prices.rate_at(Instant::now().wall)};
  report.periods = periods_of(bounds, query.by, query.zone);
  report.group = query.group;
  sums.finish(*cards, bounds, report);
  if (groups != nullptr) groups->rank(report.periods);
  return report;
}

Result<EnergyReport> report_energy(const History& history, const Prices& prices, const EnergyQuery& query) {
  if (!query.group) return report_energy(history, prices, query, nullptr);
  EnergyGroups groups(query.limit, query.periods);
  auto report = report_energy(history, prices, query, &groups);
  if (!report) return report;
  report->groups.emplace();
  for (std::size_t periods = 0; periods <= kMaxGroupPeriods;) {
    auto next = groups.next(1);
    if (!next) return next.error();
    if (next->empty()) return report;
    periods += query.periods ? next->front().periods->size() : 0;
    report->groups->push_back(std::move(next->front()));
  }
  return bad_input(why::too_many_group_periods(kMaxGroupPeriods));
}

std::optional<double> job_cost(const Job& job, const Prices& prices, const History* history) {
  if (!job.energy_joules) return std::nullopt;
  WallTime end = job.ended.value_or(Instant::now().wall);
  if (job.state == JobState::lost && job.mean_watts > 0) {
    end = job.started + from_seconds(std::min(*job.energy_joules / *job.mean_watts, to_seconds(end - job.started)));
  }
  end = std::max(end, job.started + 1ms);
  const auto steps = prices.steps(job.started, end);
  const double kwh = *job.energy_joules / kJoulesPerKilowattHour;
  const auto per_kwh = steps.front().per_kwh;
  if (std::ranges::all_of(steps, [&](const PriceStep& step) { return step.per_kwh == per_kwh; }))
    return per_kwh ? std::optional(kwh * *per_kwh) : std::nullopt;
  if (history == nullptr || job.gpus.empty()) return std::nullopt;

  const std::vector range{job.started, end};
  const EnergyQuery query{.gpus = job.gpus, .demo = job.simulated};
  const Slices slices(range, steps);
  const auto uses = history->energy(slices.bounds);
  if (!uses) return std::nullopt;
  EnergySums sums(query, 1);
  sums.add(*uses, slices);
  const PricedEnergy cards = sums.total();
  if (!cards.cost() || cards.joules <= 0) return std::nullopt;
  return *cards.priced_cost * *job.energy_joules / *cards.joules;
}

}  // namespace gpuwatt
