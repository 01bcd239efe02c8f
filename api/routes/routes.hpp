#pragma once

#include "api/http/query.hpp"
#include "api/routes/api.hpp"
#include "api/routes/responses.hpp"

namespace gpuwatt {

/// A request that has passed routing and access. It holds until the route returns: deferred work copies what it needs.
struct Call {
  Api& api;
  std::shared_ptr<const ApiSettings> settings;
  std::shared_ptr<const Snapshot> snapshot;
  const Grant& grant;
  const std::string& subject;  ///< What stands for the * in the route's path.
  Query& query;
  std::string_view body;
  const HttpRequest& request;

  /// JSON whatever its content type, since `curl -d` sends a form's. `example` is shown if there is no body.
  Result<Json> json(std::string_view example) const;
  /// The subject, as the id of a job or a sweep.
  Result<std::int64_t> id() const;
  /// The parameters that lists share. It asks for one entry beyond `limit`, which shows whether there are more.
  PageQuery page() const;
  bool dry_run() const;
  /// By an id or an index in a body.
  Result<const GpuView*> gpu_named(const Json& name) const;
};

/// An Error becomes its problem response.
using Routed = Result<Handled>;

inline Routed reply(HttpResponse response) {
  return Handled(std::move(response));
}

namespace routes {

inline constexpr double kMaxReportedFigure = 1e30;
inline constexpr int kMaxReportedWatts = 50'000;

// status.cpp
Routed get_daemon(const Call& call);
Routed get_gpus(const Call& call);
Routed get_gpu(const Call& call);
Routed get_processes(const Call& call);
Routed get_stream(const Call& call);
Routed get_openapi(const Call& call);
Routed get_wording(const Call& call);
Routed get_metrics(const Call& call);
Routed get_health(const Call& call);

// clocks.cpp
Routed get_clock_limit(const Call& call);
Routed put_clock_limit(const Call& call);
Routed delete_clock_limit(const Call& call);

// caps.cpp
Routed get_cap(const Call& call);
Routed put_cap(const Call& call);
Routed delete_cap(const Call& call);
Routed post_lease(const Call& call);
Routed put_lease(const Call& call);
Routed delete_lease(const Call& call);

// policies.cpp
Routed get_policies(const Call& call);
Routed get_policy(const Call& call);
Routed put_policy(const Call& call);
Routed delete_policy(const Call& call);

// curves.cpp
Routed get_curves(const Call& call);
Routed post_curve(const Call& call);
Routed delete_curve(const Call& call);

// history.cpp
Routed get_series(const Call& call);
Routed get_events(const Call& call);

// energy.cpp
Routed get_energy(const Call& call);
Routed get_prices(const Call& call);
Routed put_prices(const Call& call);

// jobs.cpp
Routed get_jobs(const Call& call);
Routed get_job(const Call& call);
Routed post_job(const Call& call);
Routed put_job(const Call& call);

// meter.cpp
Routed post_meter(const Call& call);

// notify.cpp
Routed post_notify_test(const Call& call);

// sweeps.cpp
Routed get_sweeps(const Call& call);
Routed get_sweep(const Call& call);
Routed post_sweep(const Call& call);

/// For a change that has nothing to show.
inline HttpResponse done_or_refused(const Answer& answer, const Snapshot& /*snapshot*/) {
  return answer.refusal ? problem_response(*answer.refusal) : HttpResponse{.status = 204};
}

/// Answers a GET of jobs or sweeps under `key`. Each is made text by itself, since as one JSON tree they would take ten
/// times the memory.
Routed list_reports(const Call& call, ReportKind kind, std::string_view key,
                    std::function<std::string(const StoredReport&, bool sees_names)> text_of);

}  // namespace routes
}  // namespace gpuwatt
