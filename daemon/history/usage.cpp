#include "daemon/history/usage.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "daemon/history/ranges.hpp"

namespace gpuwatt::store {
namespace {

constexpr std::string_view kUsageColumns = "first_ms, last_ms, energy_0, energy_1, energy_2, energy_3, kind, estimated";

/// Runs a statement whose parameters are a key of the row's hour and card, kUsageColumns, and the names.
void run_for_usage(Statement& statement, std::int64_t key, const UsageRow& row) {
  const auto& [kind, user, program, job] = row.account;
  statement.with(key, (row.first - row.hour()).count(), (row.last - row.hour()).count(), row.energy[0], row.energy[1],
                 row.energy[2], row.energy[3], static_cast<std::int64_t>(kind),
                 static_cast<std::int64_t>(row.estimated.to_ulong()), user, program, job);
  statement.run();
}

}  // namespace

void write_usage(Database& database, const Batch& batch, const std::vector<std::int64_t>& numbers) {
  if (batch.usage.empty()) return;
  Statement update(database,
                   "UPDATE usage_rows SET first_ms = min(first_ms, ?2), last_ms = max(last_ms, ?3), "
                   "energy_0 = energy_0 + ?4, energy_1 = energy_1 + ?5, energy_2 = energy_2 + ?6, "
                   "energy_3 = energy_3 + ?7, estimated = estimated | ?9 "
                   "WHERE key >= ?1 AND key < ?1 + 3600000000 AND key % 1000 = ?1 % 1000 "
                   "AND kind = ?8 AND user = ?10 AND program = ?11 AND job = ?12");
  for (UsageRow row : batch.usage) {
    const std::int64_t number = numbers[static_cast<std::size_t>(row.card)];
    const auto updated = [&] {
      run_for_usage(update, key_of(row.hour(), number), row);
      return database.changes() > 0;
    };
    if (updated()) continue;

    Statement hour(database, "SELECT max(key), sum(key % 1000 = ?) FROM usage_rows WHERE key >= ? AND key < ?");
    hour.with(number, key_of(row.hour()), key_of(row.hour() + 1h)).next();
    if (database.failed()) return;
    const WallTime slot = hour.optional(0) ? time_of(hour.integer(0)) + 1ms : row.hour();
    if (row.account.kind == GroupKind::named && hour.integer(1) >= kMaxUsageRowsPerHour) {
      row.account = {GroupKind::other, row.account.user};
      if (updated()) continue;
    }
    Statement insert(database,
                     insert_sql("INSERT", "usage_rows", fmt::format("key, {}, user, program, job", kUsageColumns)));
    run_for_usage(insert, key_of(slot, number), row);
  }
}

UsageTotals::UsageTotals(std::vector<WallTime> bounds, const Watermarks& marks, Grouping grouping)
    : bounds_(std::move(bounds)), grouping_(grouping) {
  // Where the finer rows have expired, a card's energy counts for the period in which its minute or quarter starts.
  for (WallTime& bound : bounds_) bound = ceil_to(bound, energy_resolution(marks, bound));
}

void UsageTotals::add_stored(Database& database, const std::map<std::int64_t, std::size_t>& positions) {
  Statement rows(
      database, fmt::format("SELECT key, {}, {} FROM usage_rows WHERE key >= ? AND key < ?", kUsageColumns, grouping_));
  UsageRow row;
  for (rows.with(key_of(floor_to(bounds_.front(), 1h)), key_of(ceil_to(bounds_.back(), 1h))); rows.next();) {
    const std::int64_t key = rows.integer(0);
    const auto position = positions.find(card_of(key));
    if (position == positions.end()) continue;
    const WallTime hour = floor_to(time_of(key), 1h);
    row.first = hour + Duration(rows.integer(1));
    row.last = hour + Duration(rows.integer(2));
    row.energy = {rows.integer(3), rows.integer(4), rows.integer(5), rows.integer(6)};
    row.account.kind = static_cast<GroupKind>(rows.integer(7));
    row.estimated = static_cast<std::uint64_t>(rows.integer(8));
    row.account.*Account::member_for(grouping_) = rows.text(9);
    add(position->second, row);
  }
}

void UsageTotals::add(std::size_t card, const UsageRow& row) {
  if (parts_.size() <= card) parts_.resize(card + 1, std::vector<Parts>(bounds_.size() - 1));
  const GroupKey group = row.account.group(grouping_);
  WallTime quarter = row.hour();
  for (const std::int64_t energy : row.energy) {
    const WallTime from = std::max(row.first, quarter);
    const WallTime to = std::min(row.last + 1ms, quarter += kTiers[kQuarters].span);
    if (energy == 0) continue;
    const auto after = std::upper_bound(bounds_.begin() + 1, bounds_.end(), from);
    for (auto end = after; end != bounds_.end() && end[-1] < to; ++end) {
      const Duration overlap = std::min(to, *end) - std::max(from, end[-1]);
      if (overlap <= 0ms) continue;
      Part& part = parts_[card][static_cast<std::size_t>(end - bounds_.begin() - 1)][group];
      part.estimated |= row.estimated[static_cast<std::size_t>(grouping_)];
      if (overlap == to - from) {
        part.whole_millijoules += energy;
      } else {
        part.cut_millijoules += energy;
        part.cut_weight += static_cast<double>(energy) * to_seconds(overlap) / to_seconds(to - from);
      }
    }
  }
}

std::vector<GroupUse> UsageTotals::finish(std::size_t card, const std::vector<Integer>& millijoules) const {
  const Parts nobody;
  std::vector<GroupUse> uses;
  for (std::size_t period = 0; period < millijoules.size(); ++period) {
    const Parts& parts = card < parts_.size() ? parts_[card][period] : nobody;
    if (millijoules[period] > 0) divide(parts, period, *millijoules[period], uses);
  }
  return uses;
}

void UsageTotals::divide(const Parts& parts, std::size_t period, std::int64_t millijoules,
                         std::vector<GroupUse>& uses) {
  Part all;
  int cut_groups = 0;
  for (const auto& [group, part] : parts) {
    all.whole_millijoules += part.whole_millijoules;
    all.cut_millijoules += part.cut_millijoules;
    all.cut_weight += part.cut_weight;
    cut_groups += part.cut_millijoules > 0 ? 1 : 0;
  }
  // The rows can hold more than the period, if a backlog that overflowed has moved energy to a later sample.
  const std::int64_t whole = std::min(all.whole_millijoules, millijoules);
  const std::int64_t cut = std::min(all.cut_millijoules, millijoules - whole);
  const auto joules = [](std::int64_t amount, auto weight, auto all_weight) {
    const double share = weight > 0 ? static_cast<double>(weight) / static_cast<double>(all_weight) : 0;
    return static_cast<double>(amount) * share / kMillijoulesPerJoule;
  };
  for (const auto& [group, part] : parts) {
    const double sum =
        joules(whole, part.whole_millijoules, all.whole_millijoules) + joules(cut, part.cut_weight, all.cut_weight);
    const bool divided = whole < all.whole_millijoules || (part.cut_millijoules > 0 && cut_groups > 1);
    if (sum > 0) uses.push_back({period, group, sum, part.estimated || divided});
  }
  if (const std::int64_t rest = millijoules - whole - cut; rest > 0)
    uses.push_back({period, {GroupKind::unknown}, joules(rest, 1, 1)});
}

}  // namespace gpuwatt::store
