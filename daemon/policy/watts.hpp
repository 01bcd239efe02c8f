#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "protocol/caps.hpp"
#include "protocol/gpu.hpp"

namespace gpuwatt {

/// The caps that a card takes. 1 <= lowest <= floor <= highest.
struct Range {
  int lowest_watts = 1;
  int floor_watts =
      1;  ///< Where "min" and policies stop. Above `lowest_watts` if the card has no minimum, or can pass it.
  int highest_watts = 1;
  std::optional<int> default_watts;
  /// The driver's minimum, on a card whose clock limit serves targets under it. `lowest_watts` is then 1.
  std::optional<int> lowest_cap_watts;

  int cap_for(int target_watts) const { return std::max(target_watts, lowest_cap_watts.value_or(0)); }

  int fit(std::int64_t watts) const {
    return static_cast<int>(std::clamp<std::int64_t>(watts, lowest_watts, highest_watts));
  }
};

/// An error, with the bounds that were missed where it is Fault::out_of_range.
struct Refusal {
  Error error;
  std::optional<int> min_watts;
  std::optional<int> max_watts;
};

Refusal cannot_be_capped(const Gpu& gpu, const Reason& cause);

/// Empty if the reading gives no upper bound. `floor_percent` is of the default cap.
std::optional<Range> range_of(const CapReading& reading, int floor_percent, bool clock_goes_lower = false);

/// Empty for "default" on a card that names none.
std::optional<std::int64_t> resolve(const WattsSpec& spec, const Range& range);

/// For a number too large to be watts, says which unit it probably is; otherwise empty.
Reason unit_mistake(std::int64_t watts);

}  // namespace gpuwatt
