#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "common/clock.hpp"
#include "protocol/fields.hpp"

namespace gpuwatt {

enum class Severity { info, warning };

// Each type of event with its severity. `unknown` stands for a type of a later version.
#define GPUWATT_EVENT_TYPES(X)        \
  X(unknown, info)                    \
  X(cap_set, info)                    \
  X(cap_changed, info)                \
  X(cap_changed_outside, info)        \
  X(cap_reapplied, warning)           \
  X(cap_pending, info)                \
  X(cap_cleared, info)                \
  X(cap_expired, info)                \
  X(cap_fitted, warning)              \
  X(cap_failed, warning)              \
  X(power_over_cap, warning)          \
  X(clock_limit_set, info)            \
  X(clock_limit_reapplied, warning)   \
  X(clock_limit_released, info)       \
  X(clock_limit_failed, warning)      \
  X(clock_limit_stopped, warning)     \
  X(clock_limit_unreachable, warning) \
  X(lease_taken, info)                \
  X(lease_ended, info)                \
  X(lease_lapsed, info)               \
  X(policy_set, info)                 \
  X(policy_removed, info)             \
  X(policy_expired, info)             \
  X(policy_unreachable, warning)      \
  X(policy_reachable, info)           \
  X(budget_exceeded, warning)         \
  X(gpu_found, info)                  \
  X(gpu_unresponsive, warning)        \
  X(gpu_gone, warning)                \
  X(gpu_moved, info)                  \
  X(gpu_recovered, info)              \
  X(overheating, warning)             \
  X(cooled, info)                     \
  X(job_started, info)                \
  X(job_ended, info)                  \
  X(job_failed, warning)              \
  X(job_lost, warning)                \
  X(job_idle, warning)                \
  X(job_resumed, info)                \
  X(stalled, warning)                 \
  X(test, info)                       \
  X(prices_changed, info)             \
  X(daemon_started, info)             \
  X(daemon_crashed, warning)          \
  X(config_reloaded, info)            \
  X(config_rejected, warning)         \
  X(clock_step, warning)              \
  X(state_damaged, warning)           \
  X(history_lost, warning)            \
  X(history_damaged, warning)

#define GPUWATT_EVENT_VALUE(name, severity) name,
#define GPUWATT_EVENT_NAME(name, severity) #name,
#define GPUWATT_EVENT_SEVERITY(name, severity) Severity::severity,

enum class EventType { GPUWATT_EVENT_TYPES(GPUWATT_EVENT_VALUE) };
constexpr auto names_of(EventType /*tag*/) {
  return std::to_array<std::string_view>({GPUWATT_EVENT_TYPES(GPUWATT_EVENT_NAME)});
}

constexpr Severity severity_of(EventType type) {
  return std::array{GPUWATT_EVENT_TYPES(GPUWATT_EVENT_SEVERITY)}[static_cast<std::size_t>(type)];
}

struct Event {
  std::int64_t id = 0;
  WallTime time;
  EventType type = EventType::unknown;
  OptionalText gpu;  ///< Its id; empty for an event about no one GPU.
  std::string actor;
  Reason reason;
  std::optional<int> old_watts;
  std::optional<int> new_watts;  ///< Only an event about a write has this key, and the one above.
  bool quiet = false;  ///< Not worth a message: it goes only to targets that name its type. It is not stored or served.
  std::vector<std::string> gpus;  ///< The cards that a policy's event concerns. The key is left out without any.

  static void fields(auto& self, auto& field) {
    GPUWATT_VISIT_FIELDS(id, time, type, gpu, actor)
    field(ReasonKeys{"message"}, self.reason);
    if (field.kReads || !self.gpus.empty()) field("gpus", self.gpus);
    if (!field.kReads && !self.new_watts) return;
    GPUWATT_VISIT_FIELDS(old_watts, new_watts)
  }
};

struct EventList {
  std::vector<Event> events;
  bool more = false;  ///< Whether the limit left some out: later ones with `after`, and otherwise earlier ones.

  GPUWATT_FIELDS(events, more)
};

}  // namespace gpuwatt
