// What the daemon knows now. All of it comes from the snapshot: none of these reads hardware or the disk.

#include "api/routes/routes.hpp"
#include "api/routes/views.hpp"
#include "common/version.hpp"

namespace gpuwatt::embedded {
std::string_view openapi_json();
}

namespace gpuwatt::routes {

Routed get_daemon(const Call& call) {
  const ApiSettings& settings = *call.settings;
  return reply(json_response(DaemonInfo{.version = std::string(kVersion),
                                        .hostname = settings.access.hostname,
                                        .started = call.api.started,
                                        .time = Instant::now().wall,
                                        .time_zone = settings.control.zone.name(),
                                        .interval_seconds = to_seconds(settings.control.interval),
                                        .read_only = settings.control.read_only,
                                        .demo = settings.demo,
                                        .price_per_kwh = settings.price_per_kwh,
                                        .currency = settings.currency,
                                        .token_file = settings.access.token_file,
                                        .authorized = call.grant.role == Role::admin,
                                        .role = call.grant.role,
                                        .token_accepted = call.grant.by_token,
                                        .restart_needed = settings.restart_needed}));
}

Routed get_gpus(const Call& call) {
  return reply(json_response(gpus_of(*call.snapshot)));
}

Routed get_gpu(const Call& call) {
  const auto view = call.snapshot->find_gpu(call.subject);
  if (!view) return view.error();
  return reply(json_response(status_of(**view)));
}

Routed get_processes(const Call& call) {
  const auto view = call.snapshot->find_gpu(call.subject);
  if (!view) return view.error();
  return reply(json_response(ProcessList{(*view)->processes}));
}

Routed get_stream(const Call& call) {
  const HttpRequest& request = call.request;
  const auto revoked = [&api = call.api, role = call.grant.role, host = std::string(request.host),
                        authorization = std::string(request.authorization), forwarded = request.forwarded,
                        peer = request.peer] {
    const HttpRequest again{.host = host, .authorization = authorization, .forwarded = forwarded, .peer = peer};
    return grant_for(again, api.settings()->access).role < role;
  };
  const bool sees_names = call.grant.sees_names();
  const std::string pool = call.grant.by_token ? call.grant.owner : std::string(name_of(call.grant.role));
  return Handled(Subscription{sees_names, Api::gpus_message(*call.snapshot, sees_names), pool, revoked});
}

Routed get_openapi(const Call& /*call*/) {
  return reply(text_response("application/json", std::string(embedded::openapi_json())));
}

Routed get_wording(const Call& /*call*/) {
  Json texts = Json::object();
  for (const Wording* wording = Wording::first(); wording != nullptr; wording = wording->next)
    texts[std::string(wording->code)] = wording->text;
  return reply(text_response("application/json", dump_json(texts) + "\n"));
}

Routed get_metrics(const Call& call) {
  Api& api = call.api;
  DaemonFigures figures{api.started,
                        api.problems(*call.snapshot),
                        api.history.size_bytes(),
                        api.accounting.prices.per_kwh(Instant::now().wall),
                        call.settings->currency,
                        api.accounting.jobs.live(),
                        call.grant.sees_names(),
                        call.settings->certificate_ends,
                        !call.settings->restart_needed.empty()};
  return reply({.content_type = "text/plain; version=0.0.4; charset=utf-8",
                .body = api.metrics.render(call.snapshot, std::move(figures), api.accounting.accountant),
                .cached = true});
}

Routed get_health(const Call& call) {
  const auto only = call.query.choice("only", {"control"});
  auto problems = call.api.problems(*call.snapshot);
  if (only) std::erase_if(problems, [](const auto& problem) { return problem.code != ProblemCode::control_stalled; });
  return reply(
      json_response(HealthReport{problems.empty() ? "ok" : "failing", problems}, problems.empty() ? 200 : 503));
}

}  // namespace gpuwatt::routes
