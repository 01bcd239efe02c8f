// The lists that come in pages: events, and the part that jobs and sweeps share.

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "api/routes/routes.hpp"
#include "common/text.hpp"

namespace gpuwatt::routes {
namespace {

/// Any local user can record jobs, and must not make the list slow for all.
constexpr std::size_t kMaxJobPageBytes = 4 * kMebibyte;

std::vector<EventType> read_event_types(Query& query) {
  static constexpr auto kNames = names_of(EventType());
  std::vector<EventType> types;
  for (std::string name : query.keywords("type")) {
    std::replace_if(
        name.begin(), name.end(), [](char c) { return c == '-' || c == ' '; }, '_');
    types.push_back(enum_named<EventType>(name).value_or(EventType::unknown));
    if (types.back() != EventType::unknown) continue;
    query.fail("type",
               fmt::format("unknown event type {}: {}", quote(name), suggest(name, std::span(kNames).subspan(1))));
  }
  return types;
}

/// Also as people are shown it: "gpuwatt", "policy night", "token from 10.0.0.5" or "token ci from 10.0.0.5".
std::string read_actor(const Query& query) {
  std::string actor = to_lower(trim(query.text("actor").value_or("")));
  if (actor == "gpuwatt") return "daemon";
  if (actor == "another program") return "outside";
  for (const auto& [shown, stored] :
       {std::pair("token from ", "token:"), {"token ", "token:"}, {"policy ", "policy:"}, {" from ", "@"}}) {
    if (const auto at = actor.find(shown); at != std::string::npos) actor.replace(at, std::strlen(shown), stored);
  }
  return actor;
}

}  // namespace

Routed get_events(const Call& call) {
  EventQuery query{.page = call.page(), .types = read_event_types(call.query), .actor = read_actor(call.query)};
  if (call.query.error()) return *call.query.error();
  // Which events match a name would give the name away.
  if (!call.grant.sees_names() && !query.actor.empty() && !privacy::is_public_actor(query.actor)) {
    return reply(deny(call.request, call.settings->access, Role::read));
  }
  for (const std::string& name : call.query.keywords("gpu")) {
    const auto view = call.snapshot->find_gpu(name);
    if (!view) return view.error();
    query.gpus.push_back((*view)->gpu->id);
  }
  return call.api.query([&history = call.api.history, query] {
    auto events = history.events(query);
    if (!events) return problem_response(events.error());
    const bool more = std::ssize(*events) == query.page.limit;
    if (more) events->erase(query.page.after ? events->end() - 1 : events->begin());
    return json_response(EventList{*std::move(events), more});
  });
}

Routed list_reports(const Call& call, ReportKind kind, std::string_view key,
                    std::function<std::string(const StoredReport&, bool sees_names)> text_of) {
  PageQuery page = call.page();
  if (kind == ReportKind::job) page.max_bytes = kMaxJobPageBytes;
  if (call.query.error()) return *call.query.error();
  return call.api.query([&history = call.api.history, kind, key, page, text_of = std::move(text_of),
                         sees_names = call.grant.sees_names()] {
    auto reports = history.reports(kind, page);
    if (!reports) return problem_response(reports.error());
    std::size_t stored_bytes = 0;
    for (const StoredReport& report : *reports) stored_bytes += report.json.size();
    const bool more = std::ssize(*reports) == page.limit || stored_bytes > page.max_bytes;
    if (more) reports->pop_back();
    std::string text = fmt::format("{{\"{}\":[", key);
    std::size_t bytes = kKibibyte;
    for (StoredReport& report : *reports) bytes += (report.json = text_of(report, sees_names)).size() + 1;
    text.reserve(bytes);
    for (const StoredReport& report : *reports) text.append(&report == reports->data() ? "" : ",").append(report.json);
    text += fmt::format("],\"more\":{}}}\n", more);
    return text_response("application/json", std::move(text));
  });
}

}  // namespace gpuwatt::routes
