#pragma once

#include <vector>

#include "protocol/caps.hpp"
#include "protocol/curves.hpp"
#include "protocol/gpu.hpp"

namespace gpuwatt {

/// In the order in which they apply: each type sees the caps that the earlier ones leave. Budgets come last.
GPUWATT_ENUM(PolicyType, cap, thermal, tune, budget);

/// The cards of a policy.
struct GpuSelection {
  std::optional<std::vector<std::string>> ids;  ///< Empty for "all": every discrete card.
};

/// The conditions of a policy, as people write them.
struct When {
  Omittable<std::string> months;
  Omittable<std::string> days;
  Omittable<std::string> from;
  Omittable<std::string> to;
  Omittable<std::string> zone;
  Omittable<std::string> process;  ///< Globs, with commas between them.
  Omittable<std::string> user;
  Omittable<bool> working;
  Omittable<double> price_above;

  GPUWATT_FIELDS(months, days, from, to, zone, process, user, working, price_above)
  GPUWATT_RULES({.key = "months", .typed = true}, {.key = "days", .typed = true}, {.key = "process", .typed = true},
                {.key = "user", .typed = true}, {.key = "price_above", .min = -1e6, .max = 1e6, .typed = true})
};

/// A policy as it is set. Each type uses some of these keys.
struct PolicySpec {
  std::optional<PolicyType> type;  ///< Empty only for a type of a later version.
  Omittable<WattsSpec> watts;
  Omittable<ThermalSensor> sensor;
  Omittable<double> target_celsius;
  Omittable<double> max_slowdown;
  Omittable<Duration> settle;
  Omittable<Duration> measure;
  Omittable<When> when;
  GpuSelection gpus;
  bool enabled = true;
  Omittable<Duration> span;  ///< After this it removes itself.

  static void fields(auto& self, auto& field) {
    GPUWATT_VISIT_FIELDS(type, watts, sensor, target_celsius, max_slowdown, settle, measure, when, gpus, enabled)
    field("for", self.span);
  }
  GPUWATT_RULES({.key = "type", .required = true}, {.key = "target_celsius", .min = 30, .max = 115, .typed = true},
                {.key = "max_slowdown", .min = 0.001, .max = 0.9, .typed = true}, {"settle", 0, 600},
                {"measure", 0.1, 3600})
};

/// The ceiling that a policy puts on one card.
struct GpuLimit {
  std::string gpu;
  int watts = 0;

  GPUWATT_FIELDS(gpu, watts)
};

/// What a policy does now. Where its cards differ, the later of these counts.
GPUWATT_ENUM(PolicyPhase, unknown, disabled, waiting, in_force, lifted, waiting_for_card, unreachable, refused);

struct PolicyState {
  bool active = false;
  bool reachable = true;
  Reason reason;
  std::vector<GpuLimit> limits;
  PolicyPhase state = PolicyPhase::unknown;
  std::vector<Reason> warnings;                 ///< What will go wrong when it applies, known already.
  Omittable<std::vector<TuningStatus>> tuning;  ///< Of a tune policy, for each of its cards.

  static void fields(auto& self, auto& field) {
    GPUWATT_VISIT_FIELDS(state, active, reachable, limits, tuning)
    field(ReasonKeys{"reason"}, self.reason);
    field(ReasonKeys{"warnings", "warnings_why"}, self.warnings);
  }
};

/// What a dry run would do to one card.
struct PolicyEffect {
  std::string gpu;
  std::optional<int> watts;
  std::optional<int> target_watts;
  CapSource source;
  Reason reason;

  static void fields(auto& self, auto& field) {
    GPUWATT_VISIT_FIELDS(gpu, watts, target_watts, source)
    field(ReasonKeys{"reason"}, self.reason);
  }
};

GPUWATT_ENUM(PolicyOrigin, api, file);

struct PolicyReply : PolicySpec {
  std::string name;
  PolicyOrigin origin = PolicyOrigin::api;
  PolicyState status;
  Omittable<std::vector<PolicyEffect>> effects;
  std::optional<WallTime> expires;
  OptionalText etag;  ///< As in the header, quotes and all.

  static void fields(auto& self, auto& field) {
    GPUWATT_VISIT_FIELDS(name, origin)
    PolicySpec::fields(self, field);
    GPUWATT_VISIT_FIELDS(expires, etag, status, effects)
  }
};

struct PolicyList {
  std::vector<PolicyReply> policies;

  GPUWATT_FIELDS(policies)
};

}  // namespace gpuwatt
