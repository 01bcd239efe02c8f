#include "daemon/history/watches.hpp"

#include <algorithm>

namespace gpuwatt::store {
namespace {

constexpr Duration kWatchWritePeriod = 1min;

}  // namespace

void write_watches(Database& database, const Batch& batch, const std::vector<std::int64_t>& numbers) {
  Statement upsert(database,
                   "INSERT INTO watch_rows VALUES (?1, ?2, ?3) "
                   "ON CONFLICT DO UPDATE SET to_ms = ?2 WHERE ?2 / ?4 > to_ms / ?4");
  const auto write = [&](const Watch& watch, Duration period) {
    if (watch.to <= watch.from) return;
    const std::int64_t key = key_of(watch.from, numbers[static_cast<std::size_t>(watch.card)]);
    upsert.with(key, unix_ms(watch.to), watch.resting, period.count()).run();
  };
  for (const Watch& watch : batch.watches) write(watch, 1ms);
  for (const auto& card : batch.cards) write(card.watch, kWatchWritePeriod);
}

void complete_watches(Database& database) {
  database.run(
      "UPDATE watch_rows AS watch SET to_ms = coalesce((SELECT max(key) / 1000 FROM sample_rows "
      "  WHERE key BETWEEN to_ms * 1000 AND (to_ms + ?) * 1000 AND key % 1000 = watch.key % 1000 "
      "  AND (energy IS NULL) = resting), to_ms) "
      "WHERE key IN (SELECT (SELECT max(key) FROM watch_rows WHERE key % 1000 = number) FROM card_rows)",
      kWatchWritePeriod.count());
}

WatchTotals::CardTotal& WatchTotals::of(std::size_t card) {
  CardTotal& total = cards_[card];
  total.coverage.measured.resize(bounds_.size() - 1);
  total.coverage.rested.resize(bounds_.size() - 1);
  return total;
}

void WatchTotals::note_seen(std::size_t card, WallTime time) {
  Coverage& coverage = of(card).coverage;
  coverage.first_seen = std::min(coverage.first_seen, time);
  coverage.last_seen = std::max(coverage.last_seen, time);
}

void WatchTotals::add_stored(Database& database, const std::map<std::int64_t, std::size_t>& positions) {
  for (const auto& [number, position] : positions) {
    for (const char* sql : {"SELECT key / 1000 FROM watch_rows WHERE key % 1000 = ? ORDER BY key",
                            "SELECT to_ms FROM watch_rows WHERE key % 1000 = ? ORDER BY key DESC"}) {
      if (const Integer time = database.integer(sql, number)) note_seen(position, WallTime(Duration(*time)));
    }
  }
  Statement rows(database, "SELECT key, to_ms, resting FROM watch_rows WHERE key >= ? AND key < ?");
  for (rows.with(key_of(bounds_.front() - Watch::kLongest), key_of(bounds_.back())); rows.next();) {
    const auto position = positions.find(card_of(rows.integer(0)));
    if (position == positions.end()) continue;
    add(position->second, {0, rows.integer(2) != 0, time_of(rows.integer(0)), WallTime(Duration(rows.integer(1)))});
  }
}

void WatchTotals::add(std::size_t card, const Watch& watch) {
  note_seen(card, watch.from);
  note_seen(card, watch.to);
  CardTotal& total = of(card);
  auto& sums = watch.resting ? total.coverage.rested : total.coverage.measured;
  WallTime& from = total.counted_until;
  for (from = std::max({from, watch.from, bounds_.front()}); from < std::min(watch.to, bounds_.back());) {
    const auto period_end = std::ranges::upper_bound(bounds_, from);
    const WallTime to = std::min(watch.to, *period_end);
    sums[static_cast<std::size_t>(period_end - bounds_.begin() - 1)] += to - from;
    from = to;
  }
}

}  // namespace gpuwatt::store
