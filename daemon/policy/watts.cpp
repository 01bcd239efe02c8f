#include "daemon/policy/watts.hpp"

#include <utility>

#include "common/units.hpp"
#include "protocol/wording/caps.hpp"

namespace gpuwatt {

Refusal cannot_be_capped(const Gpu& gpu, const Reason& cause) {
  return {{Fault::not_supported, why::cannot_be_capped(gpu.name, gpu.id, cause)}};
}

std::optional<Range> range_of(const CapReading& reading, int floor_percent, bool clock_goes_lower) {
  // With the maximum unreadable, what the card has held is the most that is known to be allowed.
  const auto highest = reading.max_watts ? reading.max_watts : std::max(reading.default_watts, reading.watts);
  const int minimum = reading.min_watts.value_or(0);
  if (!highest || *highest < std::max(minimum, 1)) return std::nullopt;
  Range range{std::max(minimum, 1), minimum, *highest, reading.default_watts};
  if (minimum <= 0) {
    range.floor_watts = range.fit(std::int64_t{reading.default_watts.value_or(*highest)} * floor_percent / 100);
  }
  if (minimum > 1 && clock_goes_lower) range.lowest_cap_watts = std::exchange(range.lowest_watts, 1);
  return range;
}

std::optional<std::int64_t> resolve(const WattsSpec& spec, const Range& range) {
  if (const auto* watts = std::get_if<std::int64_t>(&spec)) return *watts;
  const auto name = std::get<NamedWatts>(spec);
  if (name == NamedWatts::min) return range.floor_watts;
  if (name == NamedWatts::max) return range.highest_watts;
  if (!range.default_watts) return std::nullopt;
  return range.fit(*range.default_watts);  // Nothing makes the driver keep its default within its range.
}

Reason unit_mistake(std::int64_t watts) {
  constexpr std::int64_t kImplausibleWatts = 50'000;
  if (watts < kImplausibleWatts) return {};
  const bool micro = watts >= 5 * kMicrowattsPerWatt;
  return why::wrong_unit(watts, micro ? "microwatts" : "milliwatts", watts / (micro ? kMicrowattsPerWatt : 1000));
}

}  // namespace gpuwatt
