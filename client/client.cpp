#include "client/client.hpp"

#include <fmt/format.h>

#include <boost/beast/http/status.hpp>

#include "client/default_token.hpp"
#include "common/format.hpp"
#include "common/text.hpp"

namespace gpuwatt {
namespace {

std::string range_string(const RangeQuery& range, QueryParameters others) {
  others.insert(others.begin(), {{"from", range.from}, {"to", range.to}});
  return query_string(others);
}

std::string series_path(std::string_view gpu_id, const MetricsQuery& query, const std::optional<std::string>& format) {
  return fmt::format("/gpus/{}/series{}", url_encode(gpu_id),
                     range_string(query.range, {{"metrics", query.metrics}, {"step", query.step}, {"format", format}}));
}

std::string energy_path(const UsageQuery& query, const std::optional<std::string>& format) {
  return "/energy" + range_string(query.range, {{"by", query.by},
                                                {"group", query.group},
                                                {"name", query.name},
                                                {"limit", query.limit},
                                                {"gpu", query.gpus},
                                                {"periods", query.periods},
                                                {"format", format}});
}

std::string page_string(const ListQuery& query, QueryParameters others = {}) {
  others.insert(others.end(), {{"before", query.before}, {"limit", query.limit}});
  return range_string(query.range, std::move(others));
}

/// Null if the body is not JSON.
Json body_json(const RawReply& reply) {
  auto json = parse_json(reply.body);
  return json ? *std::move(json) : Json();
}

Error refusal_error(const RawReply& reply, const ErrorReply& refusal) {
  Error error = refusal.error();
  error.document = reply.body;
  if (error.reason.empty()) error.reason = "the daemon refused, and gave no reason";
  if (reply.status == 401 || reply.status == 403) error.fault = Fault::read_only;
  if (reply.status == 401)
    error.reason = error.message() + "\ngpuwatt takes the token from --token-file, GPUWATT_TOKEN or --token.";
  return error;
}

}  // namespace

std::string query_string(const QueryParameters& parameters) {
  std::string text;
  for (const auto& [key, value] : parameters) {
    if (value) text += fmt::format("{}{}={}", text.empty() ? '?' : '&', key, url_encode(*value));
  }
  return text;
}

Json problem_document(const Error& error) {
  if (auto sent = parse_json(error.document)) return *std::move(sent);
  ErrorReply problem = ErrorReply::of(error);
  problem.title = std::string(obsolete_reason(boost::beast::http::int_to_status(problem.status)));
  return encode(problem);
}

Result<RawReply> Client::send(RawRequest request) const {
  const bool changes = request.method != "GET";
  request.token = config_.token;
  std::vector<std::string> attempts;
  for (const DaemonAddress& address : config_.addresses) {
    if (config_.token.empty() && !config_.token_path.empty())
      request.token = default_token_for(address, config_.token_path);
    auto reply = send_http(address, request, config_.timeout);
    if (reply) return *std::move(reply);
    if (reply.error().connected || reply.error().in_handshake) {
      const bool in_doubt = changes && reply.error().connected;
      return Error{Fault::unavailable, fmt::format("{}: {}{}", address.describe(), reply.error().reason,
                                                   in_doubt ? "; the change may or may not have been made" : "")};
    }
    attempts.push_back(fmt::format("{} ({})", address.describe(), reply.error().reason));
  }
  const char* advice = config_.is_local()
                           ? "Start it with `sudo systemctl start gpuwatt`, or from a source tree with scripts/run."
                           : "Start it there with `sudo systemctl start gpuwatt`. It takes connections from other "
                             "machines only if `listen` in its configuration says so.";
  return Error{Fault::unavailable, fmt::format("no daemon answers at {}\n{}", join(attempts, " or "), advice)};
}

Result<RawReply> Client::call(std::string method, std::string_view path, const Json& body) const {
  return send({std::move(method), fmt::format("/api/v1{}", path), body.is_null() ? "" : dump_json(body)});
}

Result<Json> Client::parse_reply(const Result<RawReply>& reply) const {
  if (!reply) return reply.error();
  if (reply->status == 204) return Json();
  Json json = body_json(*reply);
  const bool succeeded = reply->status / 100 == 2;
  if (succeeded && json.is_object()) return json;
  if (const auto refusal = decode<ErrorReply>(json); !succeeded && !refusal.code.empty())
    return refusal_error(*reply, refusal);
  return Error{Fault::unavailable,
               fmt::format("what answers at {} is not gpuwatt's API: it sent status {} and {}",
                           config_.name.empty() ? config_.addresses.back().describe() : config_.name, reply->status,
                           quote(reply->body))};
}

Status Client::remove(std::string_view path) const {
  const auto reply = parse_reply(call("DELETE", path));
  return reply ? Status() : reply.error();
}

Result<ApiReply<DaemonInfo>> Client::daemon_info() const {
  return get<DaemonInfo>("/daemon");
}

Result<ApiReply<HealthReport>> Client::health() const {
  const auto reply = send({"GET", "/healthz"});
  if (!reply) return reply.error();
  const Json json = body_json(*reply);
  return ApiReply<HealthReport>{decode<HealthReport>(json), json, reply->status};
}

Result<ApiReply<GpuList>> Client::gpus() const {
  return get<GpuList>("/gpus");
}

Result<ApiReply<PowerCap>> Client::set_cap(std::string_view gpu_id, const std::optional<CapRequest>& request) const {
  const auto path = fmt::format("/gpus/{}/power-cap", url_encode(gpu_id));
  return decode_reply<PowerCap>(call(request ? "PUT" : "DELETE", path, encode(request)));
}

Result<ApiReply<ClockStatus>> Client::clock_limit(std::string_view gpu_id) const {
  return get<ClockStatus>(fmt::format("/gpus/{}/clock-limit", url_encode(gpu_id)));
}

Result<ApiReply<ClockStatus>> Client::set_clock_limit(std::string_view gpu_id,
                                                      const std::optional<ClockRequest>& request) const {
  const auto path = fmt::format("/gpus/{}/clock-limit", url_encode(gpu_id));
  return decode_reply<ClockStatus>(call(request ? "PUT" : "DELETE", path, encode(request)));
}

Result<ApiReply<LeaseStatus>> Client::take_lease(std::string_view gpu_id, const LeaseRequest& request) const {
  return post<LeaseStatus>(fmt::format("/gpus/{}/leases", url_encode(gpu_id)), request);
}

Result<ApiReply<LeaseStatus>> Client::renew_lease(std::string_view id, const LeaseRequest& request) const {
  return put<LeaseStatus>("/leases/" + url_encode(id), request);
}

Status Client::end_lease(std::string_view id) const {
  return remove("/leases/" + url_encode(id));
}

Result<ApiReply<Job>> Client::start_job(const JobRequest& request) const {
  return post<Job>("/jobs", request);
}

Result<ApiReply<Job>> Client::update_job(std::int64_t id, const JobUpdate& update) const {
  return put<Job>(fmt::format("/jobs/{}", id), update);
}

Result<ApiReply<JobList>> Client::jobs(const ListQuery& query) const {
  return get<JobList>("/jobs" + page_string(query));
}

Result<ApiReply<SweepList>> Client::sweeps(const ListQuery& query) const {
  return get<SweepList>("/sweeps" + page_string(query));
}

Result<ApiReply<PolicyList>> Client::policies() const {
  return get<PolicyList>("/policies");
}

Result<ApiReply<PolicyReply>> Client::policy(std::string_view name) const {
  return get<PolicyReply>("/policies/" + url_encode(name));
}

Result<ApiReply<PolicyReply>> Client::set_policy(std::string_view name, const Json& spec, bool dry_run,
                                                 const std::string& if_match) const {
  const auto target = fmt::format("/api/v1/policies/{}{}", url_encode(name), dry_run ? "?dry_run=true" : "");
  return decode_reply<PolicyReply>(
      send({.method = "PUT", .target = target, .body = dump_json(spec), .if_match = if_match}));
}

Status Client::delete_policy(std::string_view name) const {
  return remove("/policies/" + url_encode(name));
}

Result<ApiReply<EventList>> Client::events(const EventsQuery& query) const {
  return get<EventList>(
      "/events" +
      page_string(query, {{"gpu", query.gpu}, {"type", query.types}, {"actor", query.actor}, {"after", query.after}}));
}

Result<ApiReply<EnergyReport>> Client::energy(const UsageQuery& query) const {
  return get<EnergyReport>(energy_path(query, std::nullopt));
}

Result<std::string> Client::energy_csv(const UsageQuery& query) const {
  return get_csv(energy_path(query, "csv"));
}

Status Client::energy_csv(const UsageQuery& query, const std::function<Status(std::string_view)>& sink) const {
  Status taken;
  const auto take = [&](std::string_view piece) { return static_cast<bool>(taken = sink(piece)); };
  const auto reply = send({.method = "GET", .target = "/api/v1" + energy_path(query, "csv"), .on_body = take});
  if (!taken || (reply && reply->status / 100 == 2)) return taken;
  return parse_reply(reply).error();
}

Result<ApiReply<PriceList>> Client::prices(const RangeQuery& range) const {
  return get<PriceList>("/prices" + range_string(range, {}));
}

Result<ApiReply<SeriesReply>> Client::series(std::string_view gpu_id, const MetricsQuery& query) const {
  return get<SeriesReply>(series_path(gpu_id, query, std::nullopt));
}

Result<std::string> Client::series_csv(std::string_view gpu_id, const MetricsQuery& query) const {
  return get_csv(series_path(gpu_id, query, "csv"));
}

Result<std::string> Client::get_csv(std::string_view path) const {
  auto reply = call("GET", path);
  if (reply && reply->status == 200) return std::move(reply->body);
  const auto refusal = parse_reply(reply);
  return refusal ? Error{Fault::system, "the daemon sent no CSV"} : refusal.error();
}

}  // namespace gpuwatt
