#include "daemon/accounting/energy_groups.hpp"

#include "protocol/wording/history.hpp"

namespace gpuwatt {
namespace {

constexpr std::size_t kPartsInMemory = 4'096;

}  // namespace

EnergyGroups::EnergyGroups(std::size_t limit, bool by_period)
    : named_left_(limit), by_period_(by_period), scratch_("", store::Database::Access::write) {
  scratch_.execute(
      "PRAGMA journal_mode = OFF; PRAGMA cache_size = 256; BEGIN; "
      "CREATE TABLE parts (kind, name, period, estimated, joules, cost, unpriced)");
}

void EnergyGroups::add(const GroupKey& group, std::size_t period, const PricedEnergy& energy, bool estimated) {
  Sums& sums = recent_[group];
  sums.estimated |= estimated;
  const auto [part, is_new] = sums.periods.try_emplace(by_period_ ? period : 0);
  part->second.add(energy);
  if (is_new && ++recent_parts_ >= kPartsInMemory) flush();
}

void EnergyGroups::flush() {
  store::Statement insert(scratch_, "INSERT INTO parts VALUES (?, ?, ?, ?, ?, ?, ?)");
  for (const auto& [group, sums] : std::exchange(recent_, {})) {
    for (const auto& [period, energy] : sums.periods) {
      insert.with(static_cast<std::int64_t>(group.kind), group.name, static_cast<std::int64_t>(period), sums.estimated);
      for (const auto value : {energy.joules, energy.priced_cost, std::optional(energy.unpriced_joules)})
        insert.bind_real(value);
      insert.run();
    }
  }
  recent_parts_ = 0;
}

void EnergyGroups::rank(std::vector<PeriodEnergy> periods) {
  periods_ = std::move(periods);
  flush();
  rows_.emplace(scratch_,
                fmt::format("SELECT kind, name, period, max(estimated), sum(joules), sum(cost), sum(unpriced) "
                            "FROM parts GROUP BY kind, name, period ORDER BY kind, {} DESC, name",
                            by_period_ ? "sum(sum(joules)) OVER (PARTITION BY kind, name)" : "sum(joules)"));
  has_row_ = rows_->next();
}

bool EnergyGroups::at_kind(GroupKind kind) const {
  return has_row_ && static_cast<GroupKind>(rows_->integer(0)) == kind;
}

GroupKey EnergyGroups::read_group(Sums& sums) {
  GroupKey group{static_cast<GroupKind>(rows_->integer(0)), rows_->text(1)};
  do {
    sums.estimated |= rows_->integer(3) != 0;
    sums.periods[static_cast<std::size_t>(rows_->integer(2))].add(
        {rows_->real(4), rows_->real(5), rows_->real(6).value_or(0)});
    has_row_ = rows_->next();
  } while (at_kind(group.kind) && rows_->text(1) == group.name);
  return group;
}

EnergyGroup EnergyGroups::finished(const GroupKey& group, const Sums& sums) const {
  PricedEnergy all;
  Omittable<std::vector<PeriodEnergy>> periods;
  if (by_period_) periods.emplace();
  for (const auto& [period, energy] : sums.periods) {
    all.add(energy);
    if (periods) periods->push_back(energy.in(periods_[period]));
  }
  return {group.label(), group.kind, all.kwh().value_or(0), all.cost(), sums.estimated, std::move(periods)};
}

Result<std::vector<EnergyGroup>> EnergyGroups::next(std::size_t count) {
  std::vector<EnergyGroup> groups;
  while (groups.size() < count && (has_row_ || !other_.periods.empty())) {
    if (at_kind(GroupKind::other) || (at_kind(GroupKind::named) && named_left_ == 0)) {
      read_group(other_);
    } else if (!other_.periods.empty() && !at_kind(GroupKind::none)) {
      groups.push_back(finished({GroupKind::other}, std::exchange(other_, {})));
    } else {
      Sums sums;
      const GroupKey group = read_group(sums);
      if (group.kind == GroupKind::named) --named_left_;
      groups.push_back(finished(group, sums));
    }
  }
  if (scratch_.failed()) return Error{Fault::storage, why::no_room_to_sort(scratch_.finish().error().cause)};
  return groups;
}

}  // namespace gpuwatt
