#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "client/config.hpp"
#include "client/http.hpp"
#include "protocol/codec.hpp"
#include "protocol/errors.hpp"
#include "protocol/events.hpp"
#include "protocol/history.hpp"
#include "protocol/jobs.hpp"
#include "protocol/status.hpp"
#include "protocol/sweeps.hpp"

namespace gpuwatt {

/// A decoded reply.
template <typename T>
struct ApiReply : T {  // NOLINT(bugprone-exception-escape): it misreads Json's constructor.
  Json json;           ///< As it was sent. This is what --json prints.
  int http_status = 0;
};

template <typename T>
Result<Json> json_of(Result<ApiReply<T>> reply) {
  return reply ? Result<Json>(std::move(reply->json)) : reply.error();
}

/// The daemon's own, if the error came from one; otherwise one in the same form.
Json problem_document(const Error& error);

// Queries hold their values as the user typed them: the daemon parses them, in its own time zone.

using QueryValue = std::optional<std::string>;
using QueryParameters = std::vector<std::pair<std::string_view, QueryValue>>;

/// Those that have a value, as "?from=-1h&step=1m".
std::string query_string(const QueryParameters& parameters);

struct RangeQuery {
  std::optional<std::string> from, to;
};

struct ListQuery {
  RangeQuery range;
  std::optional<std::string> before, limit;
};

struct EventsQuery : ListQuery {
  std::optional<std::string> gpu, types, actor, after;
};

struct UsageQuery {
  RangeQuery range;
  std::optional<std::string> by, group, name, limit, gpus, periods;
};

struct MetricsQuery {
  RangeQuery range;
  std::optional<std::string> metrics, step;
};

/// Calls the API. Each call makes its own connection, so a Client outlives a restart of the daemon, and threads may
/// share one. Signals do not interrupt a call.
///
/// Errors carry the daemon's `detail` and the Fault for its `code`. A daemon that cannot be reached gives
/// Fault::unavailable, with advice on starting it; 401 and 403 give Fault::read_only.
class Client {
 public:
  explicit Client(ClientConfig config) : config_(std::move(config)) {}

  const ClientConfig& config() const { return config_; }

  Result<ApiReply<DaemonInfo>> daemon_info() const;
  /// A failing check is a value, not an error. Its `status` is empty if what answers is not gpuwatt.
  Result<ApiReply<HealthReport>> health() const;
  Result<ApiReply<GpuList>> gpus() const;

  /// Without a request, it resets the cap.
  Result<ApiReply<PowerCap>> set_cap(std::string_view gpu_id, const std::optional<CapRequest>& request) const;

  Result<ApiReply<ClockStatus>> clock_limit(std::string_view gpu_id) const;
  /// Without a request, it resets the limit.
  Result<ApiReply<ClockStatus>> set_clock_limit(std::string_view gpu_id,
                                                const std::optional<ClockRequest>& request) const;

  Result<ApiReply<LeaseStatus>> take_lease(std::string_view gpu_id, const LeaseRequest& request) const;
  Result<ApiReply<LeaseStatus>> renew_lease(std::string_view id, const LeaseRequest& request) const;
  Status end_lease(std::string_view id) const;

  Result<ApiReply<Job>> start_job(const JobRequest& request) const;
  Result<ApiReply<Job>> update_job(std::int64_t id, const JobUpdate& update) const;
  Result<ApiReply<JobList>> jobs(const ListQuery& query) const;
  Result<ApiReply<SweepList>> sweeps(const ListQuery& query) const;

  Result<ApiReply<PolicyList>> policies() const;
  Result<ApiReply<PolicyReply>> policy(std::string_view name) const;
  /// `spec` is an encoded PolicySpec or a user's file, which the daemon must see whole in order to name its mistakes.
  Result<ApiReply<PolicyReply>> set_policy(std::string_view name, const Json& spec, bool dry_run,
                                           const std::string& if_match = {}) const;
  Status delete_policy(std::string_view name) const;

  Result<ApiReply<EventList>> events(const EventsQuery& query) const;
  Result<ApiReply<EnergyReport>> energy(const UsageQuery& query) const;
  Result<std::string> energy_csv(const UsageQuery& query) const;
  /// Hands the CSV to `sink` piece by piece, and stops at the first error of that.
  Status energy_csv(const UsageQuery& query, const std::function<Status(std::string_view)>& sink) const;
  Result<ApiReply<PriceList>> prices(const RangeQuery& range) const;
  Result<ApiReply<SeriesReply>> series(std::string_view gpu_id, const MetricsQuery& query) const;
  Result<std::string> series_csv(std::string_view gpu_id, const MetricsQuery& query) const;

  /// Any other route, as in `post<Sweep>("/sweeps", sweep)`. `path` follows /api/v1; see url_encode.
  template <typename T>
  Result<ApiReply<T>> request(std::string method, std::string_view path, const Json& body = nullptr) const {
    return decode_reply<T>(call(std::move(method), path, body));
  }
  template <typename T>
  Result<ApiReply<T>> get(std::string_view path) const {
    return request<T>("GET", path);
  }
  template <typename T>
  Result<ApiReply<T>> put(std::string_view path, const auto& body) const {
    return request<T>("PUT", path, encode(body));
  }
  template <typename T>
  Result<ApiReply<T>> post(std::string_view path, const auto& body) const {
    return request<T>("POST", path, encode(body));
  }
  Status remove(std::string_view path) const;

 private:
  /// These two give a reply of any status as a value.
  Result<RawReply> send(RawRequest request) const;
  Result<RawReply> call(std::string method, std::string_view path, const Json& body = nullptr) const;

  Result<std::string> get_csv(std::string_view path) const;
  /// A 2xx reply's JSON, or the error that any other stands for.
  Result<Json> parse_reply(const Result<RawReply>& reply) const;

  template <typename T>
  Result<ApiReply<T>> decode_reply(const Result<RawReply>& reply) const {
    auto json = parse_reply(reply);
    if (!json) return json.error();
    return ApiReply<T>{decode<T>(*json), *std::move(json), reply->status};
  }

  ClientConfig config_;
};

}  // namespace gpuwatt
