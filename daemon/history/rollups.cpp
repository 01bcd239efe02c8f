#include "daemon/history/rollups.hpp"

#include <fmt/format.h>

namespace gpuwatt::store {
namespace {

std::string summary_columns(std::size_t tier) {
  return "samples, throttle" + amount_columns() + (tier == kHours ? quarter_columns() : "") + all_gauge_columns(tier);
}

}  // namespace

Rollups::Summary Rollups::Summary::read(const Statement& row, std::size_t tier) {
  int column = 2;
  Summary summary{row.integer(0), row.optional(1), read_amounts(row, column)};
  if (tier == kHours) {
    for (Amounts& quarter : summary.quarters) quarter = read_amounts(row, column);
  }
  for (Aggregate& aggregate : summary.gauges) {
    aggregate = Aggregate::read(row, column, summary.samples);
    column += 4;
  }
  return summary;
}

void Rollups::Summary::bind(Statement& row, std::size_t tier) const {
  row.bind(samples);
  row.bind(throttle);
  for (const Integer& amount : amounts) row.bind(amount);
  for (std::size_t quarter = 0; tier == kHours && quarter < quarters.size(); ++quarter) {
    for (const Integer& amount : quarters[quarter]) row.bind(amount);
  }
  for (const Aggregate& aggregate : gauges) aggregate.bind(row, samples);
}

void Rollups::Summary::add(const Summary& other) {
  samples += other.samples;
  add_to(amounts, other.amounts);
  if (other.throttle) throttle = throttle.value_or(0) | *other.throttle;
  for (std::size_t i = 0; i < quarters.size(); ++i) add_to(quarters[i], other.quarters[i]);
  for (std::size_t i = 0; i < gauges.size(); ++i) gauges[i].add(other.gauges[i]);
}

void Rollups::add(std::int64_t card_number, const SampleRow& row) {
  Summary one{1, known(row.throttle), row.known_amounts()};
  one.quarters[(row.time - floor_to(row.time, 1h)) / kTiers[kQuarters].span] = one.amounts;
  for (std::size_t i = 0; i < kGauges.size(); ++i) one.gauges[i] = Aggregate::of(known(row.gauges[i]));

  for (std::size_t tier = kMinutes; tier < kTiers.size(); ++tier) {
    const WallTime start = floor_to(row.time, kTiers[tier].span);
    if (start != open_[tier].start) write(tier);
    open_[tier].start = start;
    open_[tier].cards[card_number].add(one);
  }
}

void Rollups::add_stored(WallTime from, WallTime to) {
  Statement rows(database_, fmt::format("SELECT key, throttle{}{} FROM sample_rows WHERE key >= ? AND key < ?",
                                        amount_columns(), all_gauge_columns(kSamples)));
  const auto value = [&](int column) { return rows.optional(column).value_or(SampleRow::kUnknown); };
  for (rows.with(key_of(from), key_of(to)); rows.next();) {
    const std::int64_t key = rows.integer(0);
    SampleRow row{.time = time_of(key), .throttle = static_cast<std::int32_t>(value(1))};
    int column = 2;
    for (std::int64_t& amount : row.amounts) amount = value(column++);
    for (std::int32_t& gauge : row.gauges) gauge = static_cast<std::int32_t>(value(column++));
    add(card_of(key), row);
  }
}

void Rollups::finish() {
  for (std::size_t tier = kMinutes; tier < kTiers.size(); ++tier) write(tier);
}

void Rollups::write(std::size_t tier) {
  Period& period = open_[tier];
  if (period.cards.empty()) return;
  if (!period.select) {
    const std::string columns = summary_columns(tier);
    period.select.emplace(database_, fmt::format("SELECT {} FROM {} WHERE key = ?", columns, kTiers[tier].table));
    period.replace.emplace(database_, insert_sql("REPLACE", kTiers[tier].table, "key, " + columns));
  }
  for (auto& [card_number, summary] : period.cards) {
    const std::int64_t key = key_of(period.start, card_number);
    for (period.select->with(key); period.select->next();) summary.add(Summary::read(*period.select, tier));
    summary.bind(period.replace->with(key), tier);
    period.replace->run();
  }
  period.cards.clear();
}

}  // namespace gpuwatt::store
