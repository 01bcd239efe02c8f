// The lists that come in pages: events, and the part that jobs and sweeps share.

#include <fmt/format.h>

#include <algorithm>

#include "api/routes/routes.hpp"
#include "common/text.hpp"

namespace gpuwatt::routes {
namespace {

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

}  // namespace

Routed get_events(const Call& call) {
  EventQuery query{.page = call.page(),
                   .types = read_event_types(call.query),
                   .actor = to_lower(call.query.text("actor").value_or(""))};
  if (call.query.error()) return *call.query.error();
  // Which events match a name would give the name away.
  if (!call.grant.sees_names() && !query.actor.empty() && !privacy::is_public_actor(query.actor)) {
    return reply(deny(call.request, call.settings->access, Role::read));
  }
  if (const auto name = call.query.text("gpu")) {
    const auto view = call.snapshot->find_gpu(*name);
    if (!view) return view.error();
    query.gpu = (*view)->gpu->id;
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
  const PageQuery page = call.page();
  if (call.query.error()) return *call.query.error();
  return call.api.query([&history = call.api.history, kind, key, page, text_of = std::move(text_of),
                         sees_names = call.grant.sees_names()] {
    auto reports = history.reports(kind, page);
    if (!reports) return problem_response(reports.error());
    const bool more = std::ssize(*reports) == page.limit;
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
