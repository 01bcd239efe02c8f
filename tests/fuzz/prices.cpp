#include <nlohmann/json.hpp>

#include "daemon/accounting/price_copy.hpp"
#include "daemon/accounting/price_request.hpp"
#include "tests/fuzz/fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using gpuwatt::require;
  if (const auto copy = gpuwatt::parse_price_copy(gpuwatt::as_text(data, size))) {
    const auto again = gpuwatt::parse_price_copy(gpuwatt::price_copy_text(copy->dated, copy->rate_log));
    require(again && again->dated == copy->dated, "a copy reads back as it was written");
  }
  const auto object = gpuwatt::parse_json(gpuwatt::as_text(data, size));
  if (!object) return 0;
  const gpuwatt::WallTime now(std::chrono::seconds(1'806'195'600));  // Europe's clocks go forward.
  gpuwatt::Prices prices;
  prices.apply({.from = now, .per_kwh = 0.3, .tariffs = {gpuwatt::dump_json(*object)}, .zone = "UTC"});
  if (const auto request = gpuwatt::parse_price_request(*object, "EUR", now, cctz::utc_time_zone())) {
    prices.dated = std::make_shared<std::vector<gpuwatt::PriceSpan>>(request->spans);
    if (request->change) prices.apply(*request->change);
    require(!gpuwatt::describe(*request, prices).empty(), "every change is confirmed");
  }

  gpuwatt::WallTime time = now - std::chrono::days(8);
  for (const gpuwatt::PriceStep& step : prices.steps(time, now + std::chrono::days(8))) {
    require(step.from == time && step.to > time, "the steps leave no gap");
    require(prices.at(time).per_kwh == step.per_kwh, "a step has the price of its start");
    time = step.to;
  }
  return 0;
}
