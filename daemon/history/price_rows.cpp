#include "daemon/history/price_rows.hpp"

#include <cmath>

namespace gpuwatt::store {
namespace {

constexpr double kPriceStepsPerUnit = 1e9;

std::int64_t price_steps(const PriceSpan& span) {
  return std::llround(span.per_kwh.value_or(0) * kPriceStepsPerUnit);
}

}  // namespace

StoredPrices read_prices(Database& database) {
  StoredPrices prices;
  for (Statement rows(database, "SELECT from_ms, to_ms, price FROM price_rows ORDER BY from_ms"); rows.next();) {
    prices.dated.push_back({WallTime(Duration(rows.integer(0))), WallTime(Duration(rows.integer(1))),
                            static_cast<double>(rows.integer(2)) / kPriceStepsPerUnit});
  }
  // A file that cannot be written is still of its old format.
  if (!database.integer("SELECT 1 FROM sqlite_master WHERE name = 'rate_rows'")) return prices;
  for (Statement rows(database, "SELECT made_ms, json FROM rate_rows"); rows.next();)
    prices.rate_log.emplace(Duration(rows.integer(0)), rows.text(1));
  return prices;
}

void restore_prices(Database& database, const std::vector<PriceSpan>& dated, const RateLog& rate_log) {
  if (!database.integer("SELECT 1 FROM price_rows UNION ALL SELECT 1 FROM rate_rows")) {
    Statement insert(database, "INSERT OR IGNORE INTO price_rows VALUES (?, ?, ?)");
    for (const PriceSpan& span : dated) insert.with(unix_ms(span.from), unix_ms(span.to), price_steps(span)).run();
  }
  Statement insert(database, "INSERT OR IGNORE INTO rate_rows VALUES (?, ?)");
  for (const auto& [made, json] : rate_log) insert.with(unix_ms(made), json).run();
}

void write_price(Database& database, const PriceSpan& span) {
  const std::int64_t from = unix_ms(span.from);
  const std::int64_t to = unix_ms(span.to);
  const std::string across_the_time =
      " WHERE from_ms = (SELECT max(from_ms) FROM price_rows WHERE from_ms < ?1) AND to_ms > ?1";
  database.run("INSERT INTO price_rows SELECT ?1, to_ms, price FROM price_rows" + across_the_time, to);
  database.run("UPDATE price_rows SET to_ms = ?1" + across_the_time, from);
  database.run("DELETE FROM price_rows WHERE from_ms >= ? AND from_ms < ?", from, to);
  if (span.per_kwh) database.run("INSERT INTO price_rows VALUES (?, ?, ?)", from, to, price_steps(span));
}

}  // namespace gpuwatt::store
