#pragma once

// Power caps and leases.

#include <array>
#include <cstdint>
#include <variant>
#include <vector>

#include "common/clock.hpp"
#include "common/json_fields.hpp"
#include "protocol/clocks.hpp"
#include "protocol/fields.hpp"

namespace gpuwatt {

enum class NamedWatts { min, max, standard };
constexpr std::array<std::string_view, 3> names_of(NamedWatts /*tag*/) {
  return {"min", "max", "default"};
}

/// A cap as people give it: whole watts above 0, or "min", "max" or "default".
using WattsSpec = std::variant<std::int64_t, NamedWatts>;

/// Also reads "250", "250 W" and "MAX". With `clamp`, a fraction is rounded down.
Result<WattsSpec> parse_watts(const Json& value, bool clamp = false);

/// The same, for text where only a number will do.
Result<int> parse_whole_watts(std::string_view text);

/// What decides a card's cap.
struct CapSource {
  enum class Kind { none, manual, temporary, lease, policy };

  Kind kind = Kind::none;
  std::string policy;  ///< Its name, for Kind::policy.

  /// The kind's name, or "policy:<name>".
  std::string text() const;
  static std::optional<CapSource> parse(std::string_view text);
  bool operator==(const CapSource&) const = default;
};
constexpr std::array<std::string_view, 5> names_of(CapSource::Kind /*tag*/) {
  return {"none", "manual", "temporary", "lease", "policy"};
}

/// The ceiling that one policy puts on a card.
struct CapLimit {
  CapSource source;
  int watts = 0;

  GPUWATT_FIELDS(source, watts)
};

struct TemporaryCap {
  int watts = 0;
  WallTime expires;

  GPUWATT_FIELDS(watts, expires)
};

/// A lease as anyone may see it: without the id that renews it.
struct LeasedCap {
  int watts = 0;
  std::string holder;
  bool override_policies = false;

  GPUWATT_FIELDS(watts, holder, override_policies)
};

struct PowerCap {
  std::optional<int> watts;  ///< Empty unless it was read lately.
  std::optional<int> target_watts;
  bool in_force = false;
  bool settable = false;
  std::optional<int> min_watts;
  std::optional<int> max_watts;
  std::optional<int> default_watts;
  std::optional<int> floor_watts;
  CapSource source;
  Reason reason;  ///< Why the cap is what it is, or why none can be set.
  Reason warning;
  std::optional<WallTime> expires;
  std::optional<int> manual_watts;
  std::optional<int> original_watts;
  std::optional<int> last_read_watts;
  std::vector<CapLimit> limits;
  std::optional<TemporaryCap> temporary;  ///< Whichever source wins.
  bool takes_less = false;  ///< Whether a target may be under `min_watts`, with a clock limit doing the rest.
  std::optional<ClockLimit> clock_limit;
  bool takes_clock_limit = false;
  bool temporary_overrides_policies = false;
  std::optional<LeasedCap> lease;  ///< Whichever source wins.

  static void fields(auto& self, auto& field) {
    GPUWATT_VISIT_FIELDS(watts, target_watts, in_force, settable, min_watts, max_watts, default_watts, floor_watts,
                         source)
    field(ReasonKeys{"reason"}, self.reason);
    field(kWarningKeys, self.warning);
    GPUWATT_VISIT_FIELDS(expires, manual_watts, original_watts, last_read_watts, limits, temporary, takes_less,
                         clock_limit, takes_clock_limit, temporary_overrides_policies, lease)
  }
};

struct CapRequest {
  WattsSpec watts;
  Omittable<Duration> span;  ///< Makes it a temporary cap.
  bool override_policies = false;
  bool clamp = false;

  static void fields(auto& self, auto& field) {
    GPUWATT_VISIT_FIELDS(watts, override_policies, clamp)
    field("for", self.span);
  }
  GPUWATT_RULES({.key = "watts", .required = true})
};

/// Takes a lease or renews one. A renewal keeps what it leaves out.
struct LeaseRequest {
  Omittable<WattsSpec> watts;
  Omittable<double> ttl_seconds;
  Omittable<std::string> holder;
  Omittable<bool> override_policies;
  bool clamp = false;
  /// A path, such as "outer/inner". Leases share a card if one's scope lies within the other's, and the inner one wins.
  Omittable<std::string> scope;
  Omittable<bool> measuring;  ///< Its holder compares caps, so the tune policy stands aside.

  GPUWATT_FIELDS(watts, ttl_seconds, holder, override_policies, clamp, scope, measuring)
  GPUWATT_RULES({"ttl_seconds", 1, 3600}, {.key = "holder", .max = 64}, {.key = "scope", .max = 1024})
};

struct LeaseStatus {
  std::string id;
  std::string gpu;
  int watts = 0;
  double ttl_seconds = 0;
  std::string holder;
  bool override_policies = false;
  WallTime expires;
  PowerCap power_cap;
  bool outranked = false;  ///< A lease within this one has the card.

  GPUWATT_FIELDS(id, gpu, watts, ttl_seconds, holder, override_policies, expires, outranked, power_cap)
};

}  // namespace gpuwatt
