#pragma once

// The text of prices.copy, from which policies get their prices when the history is damaged or cannot be opened.

#include "daemon/history/records.hpp"

namespace gpuwatt {

/// A line for each price and change, since half a million prices as a JSON tree would take 100 MB.
std::string price_copy_text(const std::vector<PriceSpan>& dated, const RateLog& rate_log);

/// Empty if the text is damaged.
std::optional<StoredPrices> parse_price_copy(std::string_view text);

}  // namespace gpuwatt
