#pragma once

// What a card's range allows, whatever its driver.

#include <fmt/format.h>

#include <algorithm>

#include "common/result.hpp"
#include "protocol/gpu.hpp"
#include "protocol/wording/cards.hpp"

namespace gpuwatt {

/// Empty unless the range leaves no choice.
inline Reason range_refusal(const CapReading& cap) {
  const bool no_choice = cap.max_watts > 0 && cap.min_watts >= cap.max_watts;
  return no_choice ? why::no_cap_range(*cap.min_watts, *cap.max_watts) : Reason();
}

/// 0 never fits, since to a driver it means "the default" or "no change". `most_watts` stands in for an unknown
/// maximum.
inline Status check_range(int watts, const CapReading& cap, int most_watts) {
  const int min_watts = std::max(cap.min_watts.value_or(0), 1);
  if (watts >= min_watts && watts <= cap.max_watts.value_or(most_watts)) return {};
  const auto range =
      cap.max_watts ? fmt::format("{} to {} W", min_watts, *cap.max_watts) : fmt::format("at least {} W", min_watts);
  return Error{Fault::out_of_range, why::outside_driver_range(watts, range)};
}

}  // namespace gpuwatt
