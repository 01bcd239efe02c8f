#pragma once

// A PUT to /prices.

#include "daemon/accounting/prices.hpp"

namespace gpuwatt {

struct PriceRequest {
  std::vector<PriceSpan> spans;  ///< In order. One without a price only removes what it covers.
  bool replace = true;           ///< Whether they may take the place of other dated prices.
  std::optional<RateChange> change;
  cctz::time_zone zone;
};

/// Times without an offset are local to `zone`, and are read by parse_coming_time().
Result<PriceRequest> parse_price_request(const Json& body, const std::string& currency, WallTime now,
                                         const cctz::time_zone& zone);

/// What the request did, with its dates in full. `prices` are those after it.
Reason describe(const PriceRequest& request, const Prices& prices);

}  // namespace gpuwatt
