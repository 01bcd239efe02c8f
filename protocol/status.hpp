#pragma once

// The present: the daemon, its health and its GPUs.

#include <vector>

#include "protocol/caps.hpp"
#include "protocol/sensors.hpp"

namespace gpuwatt {

struct TimedSample : Sample {
  std::optional<WallTime> time;
  std::optional<double> energy_joules;  ///< Since the daemon started.

  static void fields(auto& self, auto& field) {
    field("time", self.time);
    for (const Sensor& sensor : kSensors) field(sensor, self);
    GPUWATT_VISIT_FIELDS(energy_joules, throttled_by)
  }
};

struct GpuStatus : Gpu {
  std::size_t index = 0;
  GpuState state = GpuState::unresponsive;
  Reason trouble;
  std::vector<ThermalSensor> sensors;
  TimedSample sample;
  PowerCap power_cap;
  std::optional<bool> working;         ///< Empty where the signals cannot tell.
  std::optional<WallTime> idle_since;  ///< While it does not work.
  std::vector<Process> processes;

  static void fields(auto& self, auto& field) {
    Gpu::fields(self, field);
    GPUWATT_VISIT_FIELDS(index, state, sensors, sample, power_cap, working, idle_since, processes)
    field(ReasonKeys{"trouble", "trouble_why", true}, self.trouble);
  }
};

struct ProcessList {
  std::vector<Process> processes;

  GPUWATT_FIELDS(processes)
};

struct CollectorStatus {
  std::string name;
  OptionalText note;

  GPUWATT_FIELDS(name, note)
};

struct GpuList {
  std::vector<GpuStatus> gpus;
  std::vector<CollectorStatus> collectors;

  GPUWATT_FIELDS(gpus, collectors)
};

/// What a request may do. Each role includes those before it.
enum class Role {
  anyone,  ///< The health check and the page's files.
  guest,   ///< Reads all but names and free text.
  read,
  report,  ///< Records its own jobs.
  admin,
};
constexpr std::array<std::string_view, 5> names_of(Role /*tag*/) {
  return {"anyone", "guest", "read", "report", "admin"};
}

struct DaemonInfo {
  std::string version;
  std::string hostname;
  WallTime started;
  WallTime time;
  std::string time_zone;
  double interval_seconds = 1;
  bool read_only = false;
  bool demo = false;
  std::optional<double> price_per_kwh;
  OptionalText currency;
  std::string token_file;
  bool authorized = false;  ///< Whether the role is admin.
  Role role = Role::guest;
  bool token_accepted = false;              ///< Whether the role comes from a token that the request bore.
  std::vector<std::string> restart_needed;  ///< The keys that a reload found changed, and that wait for a restart.

  GPUWATT_FIELDS(version, hostname, started, time, time_zone, interval_seconds, read_only, demo, price_per_kwh,
                 currency, token_file, authorized, role, token_accepted, restart_needed)
};

GPUWATT_ENUM(ProblemCode, unknown, control_stalled, collector_stalled, clock_limit_stopped, clock_limit_left,
             gpu_unresponsive, gpu_overheating, gpu_ambiguous, cap_failing, notify_failing, history_locked,
             history_disk_full, history_read_only, history_damaged, history_newer_format, history_error,
             history_stalled, state_unwritable, state_stalled, state_damaged, state_newer, state_unreadable,
             policy_unusable, config_rejected, config_open, listen_failed, tls_unusable, tls_expiring, tls_expired,
             token_rejected, token_missing, clock_step);

/// Something that /healthz reports.
struct Problem {
  ProblemCode code = ProblemCode::unknown;
  Reason reason;

  bool operator==(const Problem&) const = default;
  static void fields(auto& self, auto& field) {
    field("code", self.code);
    field(ReasonKeys{"detail"}, self.reason);
  }
};

struct HealthReport {
  std::string status;  ///< "ok", or "failing" if there are problems.
  std::vector<Problem> problems;

  GPUWATT_FIELDS(status, problems)
};

}  // namespace gpuwatt
