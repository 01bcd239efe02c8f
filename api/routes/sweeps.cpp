// Sweeps. The daemon checks the keys that it knows, and keeps the others as they were given.

#include "api/routes/routes.hpp"

namespace gpuwatt::routes {
namespace {

std::string sweep_text(const StoredReport& report, bool sees_names) {
  Json sweep{{"id", report.id}, {"time", format_time(report.time)}};
  sweep.update(Json::parse(report.json));
  if (!sees_names) privacy::withhold_from_sweep(sweep);
  return dump_json(sweep);
}

HttpResponse sweep_response(StoredReport report, int status) {
  auto render = [report = std::move(report)](bool sees_names) { return sweep_text(report, sees_names) + "\n"; };
  return {.status = status, .content_type = "application/json", .render = std::move(render)};
}

Status check_sweep(const Json& body) {
  Fields fields(body);
  fields.require({"gpu", "points"});
  for (const char* key : {"name", "unit", "summary"}) fields.text(key, 1024);
  for (const char* key : {"recommended_watts", "most_efficient_watts"}) fields.integer(key, 1, kMaxReportedWatts);
  fields.number("max_slowdown", 0, 1);
  for (const char* key : {"gpus", "notes", "failures"}) {
    const Json* list = fields.find(key);
    if (list != nullptr &&
        (!list->is_array() || !std::all_of(list->begin(), list->end(), std::mem_fn(&Json::is_string))))
      fields.fail(key, "expected a list of strings");
  }
  const Json* points = fields.find("points");
  if (points != nullptr && (!points->is_array() || points->empty()))
    fields.fail("points", "expected a list of at least one point");
  if (fields.error()) return bad_input(fields.error()->message);
  for (const Json& entry : *points) {
    Fields point(entry);
    point.require({"cap_watts"});
    point.integer("cap_watts", 1, kMaxReportedWatts);
    for (const char* key : {"power_watts", "throughput", "throughput_per_watt", "slowdown", "spread"})
      point.number(key, -kMaxReportedFigure, kMaxReportedFigure);
    point.text("limited_by");
    if (point.error()) return bad_input("points: " + point.error()->message);
  }
  return {};
}

}  // namespace

Routed get_sweeps(const Call& call) {
  return list_reports(call, ReportKind::sweep, "sweeps", sweep_text);
}

Routed get_sweep(const Call& call) {
  const auto id = call.id();
  if (!id) return id.error();
  return call.api.query([&history = call.api.history, id = *id] {
    const auto report = history.report(ReportKind::sweep, id);
    return report ? sweep_response(*report, 200) : problem_response(report.error());
  });
}

Routed post_sweep(const Call& call) {
  auto body = call.json(R"({"gpu": 0, "points": [{"cap_watts": 210, "throughput": 31000}], "recommended_watts": 210})");
  if (!body) return body.error();
  if (const auto checked = check_sweep(*body); !checked) return checked.error();
  const auto view = call.gpu_named(body->at("gpu"));
  if (!view) return view.error();
  // Guests see these, so they must be ids and no other text.
  for (std::size_t i = 0; body->contains("gpus") && i < body->at("gpus").size(); ++i) {
    const auto card = call.gpu_named(body->at("gpus")[i]);
    if (!card) return card.error();
    body->at("gpus")[i] = (*card)->gpu->id;
  }
  body->erase("id");
  body->erase("time");
  body->update({{"gpu", (*view)->gpu->id}, {"simulated", (*view)->gpu->simulated}});
  body->emplace("gpu_name", (*view)->gpu->name);  // Another model may take the slot.
  body->emplace("recommended_watts", nullptr);
  for (Json& point : body->at("points")) {
    for (const char* key : {"power_watts", "throughput", "throughput_per_watt"}) point.emplace(key, nullptr);
  }
  return call.api.save([&history = call.api.history, json = dump_json(*body)] {
    const WallTime now = Instant::now().wall;
    const auto id = history.add_report(ReportKind::sweep, now, json);
    return id ? sweep_response({*id, now, json}, 201) : problem_response(id.error());
  });
}

}  // namespace gpuwatt::routes
