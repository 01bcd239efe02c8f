#include "api/routes/table.hpp"

namespace gpuwatt {

const std::vector<Route>& route_table() {
  using namespace routes;  // NOLINT(google-build-using-namespace)
  static const std::vector<Route> kTable{
      {"GET", "metrics", Role::guest, get_metrics},
      {"GET", "healthz", Role::anyone, get_health, {"only"}},
      {"GET", "api/v1/daemon", Role::guest, get_daemon},
      {"GET", "api/v1/gpus", Role::guest, get_gpus},
      {"GET", "api/v1/gpus/*", Role::guest, get_gpu},
      {"GET", "api/v1/gpus/*/power-cap", Role::guest, get_cap},
      {"PUT", "api/v1/gpus/*/power-cap", Role::admin, put_cap, {"dry_run"}},
      {"DELETE", "api/v1/gpus/*/power-cap", Role::admin, delete_cap, {"only", "dry_run"}},
      {"GET", "api/v1/gpus/*/clock-limit", Role::guest, get_clock_limit},
      {"PUT", "api/v1/gpus/*/clock-limit", Role::admin, put_clock_limit},
      {"DELETE", "api/v1/gpus/*/clock-limit", Role::admin, delete_clock_limit},
      {"POST", "api/v1/gpus/*/leases", Role::admin, post_lease},
      {"PUT", "api/v1/leases/*", Role::admin, put_lease},
      {"DELETE", "api/v1/leases/*", Role::admin, delete_lease},
      {"GET", "api/v1/gpus/*/series", Role::guest, get_series, {"metrics", "from", "to", "step", "format"}},
      {"GET", "api/v1/gpus/*/processes", Role::guest, get_processes},
      {"GET",
       "api/v1/energy",
       Role::guest,
       get_energy,
       {"from", "to", "by", "gpu", "group", "name", "limit", "periods", "format"}},
      {"GET", "api/v1/prices", Role::guest, get_prices, {"from", "to"}},
      {"PUT", "api/v1/prices", Role::admin, put_prices},
      {"GET",
       "api/v1/events",
       Role::guest,
       get_events,
       {"after", "before", "limit", "gpu", "type", "actor", "from", "to"}},
      {"GET", "api/v1/stream", Role::guest, get_stream},
      {"GET", "api/v1/policies", Role::guest, get_policies},
      {"GET", "api/v1/policies/*", Role::guest, get_policy},
      {"PUT", "api/v1/policies/*", Role::admin, put_policy, {"dry_run"}},
      {"DELETE", "api/v1/policies/*", Role::admin, delete_policy},
      {"GET", "api/v1/jobs", Role::guest, get_jobs, {"before", "limit", "from", "to", "state"}},
      {"POST", "api/v1/jobs", Role::report, post_job},
      {"GET", "api/v1/jobs/*", Role::guest, get_job},
      {"PUT", "api/v1/jobs/*", Role::report, put_job},
      {"POST", "api/v1/meter", Role::read, post_meter},
      {"GET", "api/v1/sweeps", Role::guest, get_sweeps, {"before", "limit", "from", "to"}},
      {"POST", "api/v1/sweeps", Role::admin, post_sweep},
      {"GET", "api/v1/sweeps/*", Role::guest, get_sweep},
      {"GET", "api/v1/curves", Role::guest, get_curves},
      {"POST", "api/v1/curves", Role::admin, post_curve},
      {"DELETE", "api/v1/curves/*", Role::admin, delete_curve},
      {"POST", "api/v1/notify/test", Role::admin, post_notify_test, {"name"}},
      {"GET", "api/v1/wording", Role::guest, get_wording},
      {"GET", "api/v1/openapi.json", Role::guest, get_openapi},
  };
  return kTable;
}

}  // namespace gpuwatt
