#include "api/routes/api.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "api/routes/table.hpp"
#include "api/routes/views.hpp"
#include "common/text.hpp"
#include "protocol/wording/service.hpp"
#include "web/assets.hpp"

namespace gpuwatt {
namespace {

constexpr Duration kCertificateNotice = 14 * 24h;
constexpr const char* kPagePolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// What stands for the pattern's *, if the path matches.
std::optional<std::string> match(std::string_view pattern, const std::vector<std::string>& segments) {
  const auto parts = split(pattern, '/');
  const auto fits = [](std::string_view part, const std::string& segment) { return part == "*" || part == segment; };
  if (!std::equal(parts.begin(), parts.end(), segments.begin(), segments.end(), fits)) return std::nullopt;
  const auto star = std::find(parts.begin(), parts.end(), "*");
  return star == parts.end() ? "" : segments[star - parts.begin()];
}

bool accepts_gzip(std::string_view accept_encoding) {
  return std::ranges::any_of(split(accept_encoding, ','), [](std::string_view coding) {
    const auto parts = split(coding, ';');
    return to_lower(trim(parts.front())) == "gzip" && parse_number(split(parts.back(), '=').back()) != 0;
  });
}

HttpResponse page_or_refusal(const HttpRequest& request, const Target& target, std::vector<std::string_view> allowed) {
  const std::string path = fmt::format("/{}", fmt::join(target.segments, "/"));
  if (request.peer.via == ListenerKind::metrics && allowed.empty()) {
    return problem_response(404, "not_found", why::metrics_port_only());
  }
  for (const web::Asset& asset : web::assets()) {
    if (asset.path != path) continue;
    allowed = {"GET"};
    if (request.method != "GET" && request.method != "HEAD") break;
    const bool gzipped = !asset.gzipped.empty() && accepts_gzip(request.accept_encoding);
    HttpResponse response = text_response(asset.content_type, std::string(gzipped ? asset.gzipped : asset.bytes));
    response.fields = {
        {"Content-Security-Policy", kPagePolicy}, {"Referrer-Policy", "no-referrer"}, {"Vary", "Accept-Encoding"}};
    if (gzipped) response.fields.emplace_back("Content-Encoding", "gzip");
    return response;
  }
  if (allowed.empty()) return problem_response(404, "not_found", why::no_such_route(quote(path)));
  const std::string methods = fmt::format("{}", fmt::join(allowed, ", "));
  HttpResponse response =
      problem_response(405, "method_not_allowed", why::method_not_allowed(quote(path), methods, quote(request.method)),
                       "with curl, name the method with -X");
  response.fields = {{"Allow", methods}};
  return response;
}

Deferred addressed(Deferred start, bool sees_names);

/// Fixes who the response is for. Every one passes through here.
HttpResponse addressed(HttpResponse response, bool sees_names) {
  if (response.rest) response.rest = addressed(std::move(response.rest), sees_names);
  return rendered(std::move(response), sees_names);
}

Deferred addressed(Deferred start, bool sees_names) {
  return [start = std::move(start), sees_names](const Respond& respond) {
    const auto send = [respond, sees_names](HttpResponse response) {
      respond.send(guarded([&] { return addressed(std::move(response), sees_names); }));
    };
    start({send, respond.client_left});
  };
}

Subscription addressed(Subscription subscription, bool /*sees_names*/) {
  return subscription;
}

}  // namespace

Result<Json> Call::json(std::string_view example) const {
  if (trim(body).empty()) return bad_input(why::body_empty(example));
  auto parsed = parse_json(body);
  if (parsed) return parsed;
  return bad_input(why::body_not_json(parsed.error().message(), example));
}

Result<std::int64_t> Call::id() const {
  if (const auto id = parse_integer(subject)) return *id;
  return Error{Fault::not_found, why::not_an_id(quote(subject))};
}

bool Call::dry_run() const {
  const auto given = query.choice("dry_run", {"true", "false", "1", "0"});
  return given == "true" || given == "1";
}

PageQuery Call::page() const {
  constexpr int kDefaultLimit = 100;
  constexpr int kMaxLimit = 1000;
  const WallTime now = Instant::now().wall;
  const PageQuery page{.after = query.integer("after", 0, INT64_MAX),
                       .before = query.integer("before", 0, INT64_MAX),
                       .from = query.time("from", now, settings->control.zone),
                       .to = query.time("to", now, settings->control.zone),
                       .limit = static_cast<int>(query.integer("limit", 1, kMaxLimit).value_or(kDefaultLimit)) + 1};
  if (page.from && page.to) query.require_order(*page.from, *page.to);
  return page;
}

Result<const GpuView*> Call::gpu_named(const Json& name) const {
  return snapshot->find_gpu(name.is_string() ? name.get<std::string>() : dump_json(name));
}

Api::Api(Controller& its_controller, History& its_history, Accounting& its_accounting,
         const notify::Notifier& its_notifier, ApiSettings its_settings)
    : controller(its_controller), history(its_history), accounting(its_accounting), notifier(its_notifier) {
  reconfigure(std::move(its_settings));
}

void Api::close() {
  queries_.close();
  saves_.close();
}

void Api::reconfigure(ApiSettings settings) {
  const std::lock_guard lock(settings_mutex_);
  settings_ = std::make_shared<const ApiSettings>(std::move(settings));
}

std::shared_ptr<const ApiSettings> Api::settings() const {
  const std::lock_guard lock(settings_mutex_);
  return settings_;
}

std::vector<Problem> Api::problems(const Snapshot& snapshot) const {
  std::vector<Problem> all = history.problems();
  const auto current = settings();
  all.insert(all.end(), snapshot.problems.begin(), snapshot.problems.end());
  std::ranges::move(notifier.problems(), std::back_inserter(all));
  std::ranges::move(accounting.curves.problems(), std::back_inserter(all));
  all.insert(all.end(), current->problems.begin(), current->problems.end());
  if (const auto end = current->certificate_ends; end && *end - Instant::now().wall < kCertificateNotice) {
    const bool ended = *end <= Instant::now().wall;
    all.push_back({ended ? ProblemCode::tls_expired : ProblemCode::tls_expiring,
                   (ended ? why::tls_expired : why::tls_expiring)(format_time(*end))});
  }
  return all;
}

Handled Api::handle(const HttpRequest& request) {
  return guarded([&] { return route(request); });
}

Handled Api::route(const HttpRequest& request) {
  const auto current = settings();
  if (!host_allowed(request, current->access))
    return problem_response(403, "forbidden", why::host_not_allowed(quote(request.host)));
  const auto target = parse_target(request.target);
  if (!target) return rendered(problem_response(target.error()), false);

  const std::string_view method = request.method == "HEAD" ? "GET" : request.method;
  std::vector<std::string_view> allowed;
  for (const Route& route : route_table()) {
    const bool in_api = route.path.starts_with("api/");
    const auto subject =
        in_api && request.peer.via == ListenerKind::metrics ? std::nullopt : match(route.path, target->segments);
    if (!subject) continue;
    allowed.push_back(route.method);
    if (route.method != method) continue;
    const Grant grant = grant_for(request, current->access);
    if (grant.role < route.role) return deny(request, current->access, route.role);
    Query query(*target, route.parameters);
    // Probes add parameters of their own.
    if (in_api && query.error()) return rendered(problem_response(*query.error()), false);
    auto outcome =
        route.handler({*this, current, controller.snapshot(), grant, *subject, query, request.body, request});
    if (!outcome) return addressed(problem_response(outcome.error()), grant.sees_names());
    return std::visit([&](auto& handled) -> Handled { return addressed(std::move(handled), grant.sees_names()); },
                      *outcome);
  }
  return page_or_refusal(request, *target, std::move(allowed));
}

Handled Api::change(Request request, std::function<HttpResponse(const Answer&, const Snapshot&)> respond) {
  return Deferred([this, request = std::move(request), respond = std::move(respond)](const Respond& client) {
    controller.submit(request, [this, respond, send = client.send](const Answer& answer) {
      send(guarded([&] { return respond(answer, answer.preview ? *answer.preview : *controller.snapshot()); }));
    });
  });
}

std::string Api::gpus_message(const Snapshot& snapshot, bool sees_names) {
  return fmt::format("event: gpus\ndata: {}\n\n", json_for(gpus_of(snapshot), sees_names));
}

std::string Api::event_message(const Event& event, bool sees_names) {
  return fmt::format("event: event\nid: {}\ndata: {}\n\n", event.id, json_for(event, sees_names));
}

}  // namespace gpuwatt
