#include "daemon/accounting/energy_report.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <map>

#include "common/units.hpp"
#include "protocol/codec.hpp"
#include "protocol/wording/history.hpp"

namespace gpuwatt {
namespace {

constexpr int kKilowattHourDecimals = 9;
constexpr std::size_t kMaxPeriods = 1000;
/// A long range is read in parts, which bounds both the memory and how long other readers wait.
constexpr Duration kEnergyReadSpan = 8 * 24h;

struct PricedEnergy {
  std::optional<double> joules;
  std::optional<double> priced_cost;
  double unpriced_joules = 0;

  static PricedEnergy of(double used_joules, std::optional<double> per_kwh) {
    if (!per_kwh) return {used_joules, std::nullopt, used_joules};
    return {used_joules, used_joules / kJoulesPerKilowattHour * *per_kwh};
  }

  void add(const PricedEnergy& other) {
    if (other.joules) joules = joules.value_or(0) + *other.joules;
    if (other.priced_cost) priced_cost = priced_cost.value_or(0) + *other.priced_cost;
    unpriced_joules += other.unpriced_joules;
  }

  std::optional<double> kwh() const {
    return joules ? rounded(*joules / kJoulesPerKilowattHour, kKilowattHourDecimals) : std::nullopt;
  }
  std::optional<double> cost() const {
    return unpriced_joules > 0 ? std::nullopt : rounded(priced_cost, kKilowattHourDecimals);
  }
};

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

/// Sums slices by card, by period and by group.
class EnergySums {
 public:
  EnergySums(const EnergyQuery& query, std::vector<PeriodEnergy> periods)
      : query_(query), periods_(std::move(periods)), totals_(periods_.size()) {}

  void add(const std::vector<EnergyUse>& uses, const Slices& slices) {
    for (const EnergyUse& use : uses) {
      if (!query_.gpus.empty() && std::ranges::count(query_.gpus, use.gpu) == 0) continue;
      CardSums& card = card_for(use);
      for (std::size_t slice = 0; slice < use.joules.size(); ++slice) {
        if (!use.joules[slice]) continue;
        const auto energy = PricedEnergy::of(*use.joules[slice], slices.per_kwh[slice]);
        card.periods[slices.periods[slice]].add(energy);
        if (in_total(use)) totals_[slices.periods[slice]].add(energy);
      }
      if (!in_total(use)) continue;
      for (const GroupUse& part : use.groups) add_to_group(part, slices);
    }
  }

  /// Lists the cards, also those that have no energy in the range.
  void add_cards(std::vector<EnergyUse> uses, const Slices& slices) {
    for (EnergyUse& use : uses) use.joules.clear();
    add(uses, slices);
  }

  PricedEnergy total() const { return sum_of(totals_); }
  std::size_t gathered() const { return std::max(groups_.size(), group_periods_); }

  void finish(EnergyReport& report) {
    for (const auto& [use, sums] : cards_) {
      const PricedEnergy all = sum_of(sums);
      report.gpus.push_back(
          {use.gpu, use.name, use.integrated, use.simulated, all.kwh(), all.cost(), periods_with(sums), in_total(use)});
    }
    report.periods = periods_with(totals_);
    report.total_kwh = total().kwh();
    report.total_cost = total().cost();
    report.unpriced_kwh = *PricedEnergy{total().unpriced_joules}.kwh();
  }

  Result<std::vector<EnergyGroup>> groups() {
    fold_beyond_limit();
    std::size_t periods = 0;
    for (const auto& [key, sums] : groups_) periods += sums.periods.size();
    if (periods > kMaxGroupPeriods) return bad_input(why::too_many_group_periods(kMaxGroupPeriods));
    std::vector<EnergyGroup> list;
    list.reserve(groups_.size());
    for (const auto entry : ranked()) {
      const auto& [key, sums] = *entry;
      list.push_back({key.label(), key.kind, *sums.all.kwh(), sums.all.cost(), sums.estimated});
      if (query_.periods) list.back().periods.emplace();
      for (const auto& [period, energy] : sums.periods) list.back().periods->push_back(period_with(period, energy));
    }
    return list;
  }

 private:
  struct CardSums {
    EnergyUse card;
    std::vector<PricedEnergy> periods;
  };
  struct GroupSums {
    PricedEnergy all;
    bool estimated = false;
    std::map<std::size_t, PricedEnergy> periods;
  };
  using Groups = std::map<GroupKey, GroupSums>;

  /// The one rule for which cards count. An integrated GPU's watts include the CPU's.
  bool in_total(const EnergyUse& use) const {
    return use.simulated == query_.demo && (!use.integrated || !query_.gpus.empty());
  }

  static PricedEnergy sum_of(const std::vector<PricedEnergy>& parts) {
    PricedEnergy all;
    for (const PricedEnergy& part : parts) all.add(part);
    return all;
  }

  std::vector<PeriodEnergy> periods_with(const std::vector<PricedEnergy>& sums) const {
    std::vector<PeriodEnergy> periods;
    for (const PricedEnergy& energy : sums) periods.push_back(period_with(periods.size(), energy));
    return periods;
  }

  CardSums& card_for(const EnergyUse& use) {
    const auto known = std::ranges::find_if(cards_, [&](const CardSums& sums) {
      return sums.card.gpu == use.gpu && sums.card.model == use.model && sums.card.simulated == use.simulated;
    });
    if (known != cards_.end()) return *known;
    cards_.push_back({{use.gpu, use.name, use.integrated, use.simulated, {}, use.model}});
    cards_.back().periods.resize(periods_.size());
    return cards_.back();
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

  void add_to_group(const GroupUse& part, const Slices& slices) {
    const auto energy = PricedEnergy::of(part.joules, slices.per_kwh[part.period]);
    GroupSums& sums = wanted(part.group) ? groups_[part.group] : groups_[{GroupKind::other}];
    sums.all.add(energy);
    sums.estimated |= part.estimated;
    if (!query_.periods) return;
    const auto [period, is_new] = sums.periods.try_emplace(slices.periods[part.period]);
    period->second.add(energy);
    group_periods_ += is_new ? 1 : 0;
  }

  /// The named groups from the largest down, and then the other kinds.
  std::vector<Groups::iterator> ranked() {
    std::vector<Groups::iterator> order;
    for (auto entry = groups_.begin(); entry != groups_.end(); ++entry) order.push_back(entry);
    std::stable_sort(order.begin(), order.end(), [](auto a, auto b) {
      return std::pair(a->first.kind, -*a->second.all.joules) < std::pair(b->first.kind, -*b->second.all.joules);
    });
    return order;
  }

  void fold_beyond_limit() {
    const auto order = ranked();
    for (std::size_t i = query_.limit; i < order.size() && order[i]->first.kind == GroupKind::named; ++i) {
      const GroupSums& sums = order[i]->second;
      GroupSums& other = groups_[{GroupKind::other}];
      other.all.add(sums.all);
      other.estimated |= sums.estimated;
      for (const auto& [period, energy] : sums.periods) other.periods[period].add(energy);
      groups_.erase(order[i]);
    }
  }

  PeriodEnergy period_with(std::size_t index, const PricedEnergy& energy) const {
    PeriodEnergy period = periods_[index];
    period.kwh = energy.kwh();
    period.cost = energy.cost();
    return period;
  }

  const EnergyQuery& query_;
  const std::vector<PeriodEnergy> periods_;
  std::vector<CardSums> cards_;
  std::vector<PricedEnergy> totals_;
  Groups groups_;
  std::size_t group_periods_ = 0;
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

Status gather_energy(const History& history, const Prices& prices, const EnergyQuery& query,
                     const std::vector<WallTime>& bounds, EnergySums& sums) {
  const auto by_period = history.energy(bounds);
  if (!by_period) return by_period.error();
  PriceStep first = prices.at(query.from);
  const bool one_price = first.to >= query.to;
  first.to = query.to;
  const Slices whole_periods(bounds, {first});
  if (one_price && !query.group) {
    sums.add(*by_period, whole_periods);
    return {};
  }
  sums.add_cards(*by_period, whole_periods);
  for (auto [from, end] = measured_range(*by_period, bounds); from < end;) {
    // On a whole hour, so that no stored row is cut.
    const WallTime to = std::min<WallTime>(std::chrono::floor<std::chrono::hours>(from) + kEnergyReadSpan, end);
    const Slices slices(bounds, prices.steps(std::exchange(from, to), to));
    const auto uses = history.energy(slices.bounds, query.group);
    if (!uses) return uses.error();
    sums.add(*uses, slices);
    if (sums.gathered() <= kMaxGatheredGroups) continue;
    return bad_input(fmt::format("that range has more than {} groups or periods of groups: shorten it, or give `name`",
                                 kMaxGatheredGroups));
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

Result<EnergyReport> report_energy(const History& history, const Prices& prices, const EnergyQuery& query) {
  std::vector bounds{query.from};
  while (bounds.back() < query.to) {
    if (bounds.size() > kMaxPeriods) return bad_input(why::too_many_periods(kMaxPeriods, query.by));
    bounds.push_back(std::min(next_bound(bounds.back(), query.by, prices.zone), query.to));
  }
  EnergySums sums(query, periods_of(bounds, query.by, prices.zone));
  if (const auto gathered = gather_energy(history, prices, query, bounds, sums); !gathered) return gathered.error();

  EnergyReport report{query.from, query.to, query.by, prices.zone.name(), prices.base_per_kwh};
  sums.finish(report);
  if (!query.group) return report;
  auto groups = sums.groups();
  if (!groups) return groups.error();
  report.group = query.group;
  report.groups = *std::move(groups);
  return report;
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
  EnergySums sums(query, {PeriodEnergy()});
  sums.add(*uses, slices);
  const PricedEnergy cards = sums.total();
  if (!cards.cost() || cards.joules <= 0) return std::nullopt;
  return *cards.priced_cost * *job.energy_joules / *cards.joules;
}

}  // namespace gpuwatt
