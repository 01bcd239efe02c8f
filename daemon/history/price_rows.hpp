#pragma once

// Prices in the file, within the caller's transaction.

#include <vector>

#include "daemon/history/rows.hpp"

namespace gpuwatt::store {

StoredPrices read_prices(Database& database);

/// Cuts the span's time out of the stored ones, and stores it unless it has no price.
void write_price(Database& database, const PriceSpan& span);

/// Adds the changes of rate that the file lacks. A file that has never held a price is given `dated` too.
void restore_prices(Database& database, const std::vector<PriceSpan>& dated, const RateLog& rate_log);

}  // namespace gpuwatt::store
