// Jobs, as the measuring commands report them.

#include "api/routes/routes.hpp"
#include "daemon/accounting/energy_report.hpp"

namespace gpuwatt::routes {
namespace {

/// Checks the keys of JobFigures, and gives the body's other keys.
Result<Json> check_figures(const Json& body) {
  Fields fields(body);
  const Json figures = encode(JobFigures());
  for (const auto& [key, blank] : figures.items()) {
    if (!body.contains(key)) continue;
    if (key == "stalled") {
      fields.flag(key);
    } else if (key == "report") {
      if (!body[key].is_object()) fields.fail(key, "expected an object");
    } else if (key == "cap_watts" || key == "exit_status") {
      fields.integer(key, 0, kMaxReportedWatts);
    } else {
      fields.number(key, 0, kMaxReportedFigure);
    }
  }
  if (fields.error()) return bad_input(fields.error()->message);
  Json rest = body;
  for (const auto& figure : figures.items()) rest.erase(figure.key());
  return rest;
}

/// A running job reports every second, and that must not wait for a reader of the history.
enum class PriceLookup { from_history, from_history_once_ended };

Job priced(Job job, const Api& api, PriceLookup lookup) {
  job.cost = job_cost(job, *api.accounting.prices.prices(),
                      lookup == PriceLookup::from_history || job.ended ? &api.history : nullptr);
  if (job.report.contains("cost")) job.report["cost"] = encode(job.cost);  // A job has one cost.
  return job;
}

Reporter reporter_of(const Call& call) {
  const Grant& grant = call.grant;
  const bool admin = grant.role == Role::admin;
  return {grant.actor, grant.owner, admin, !admin && !grant.by_token, call.request.peer.pid};
}

}  // namespace

Routed get_jobs(const Call& call) {
  return list_reports(call, ReportKind::job, "jobs", [&api = call.api](const Report& report, bool sees_names) {
    return json_for(priced(api.accounting.jobs.current(report), api, PriceLookup::from_history), sees_names);
  });
}

Routed get_job(const Call& call) {
  const auto id = call.id();
  if (!id) return id.error();
  return call.api.query([&api = call.api, id = *id] {
    const auto report = api.history.report(ReportKind::job, id);
    return report ? json_response(priced(api.accounting.jobs.current(*report), api, PriceLookup::from_history))
                  : problem_response(report.error());
  });
}

Routed post_job(const Call& call) {
  const auto body = call.json(R"({"kind": "run", "name": "train.py", "gpus": [0]})");
  if (!body) return body.error();
  const auto rest = check_figures(*body);
  if (!rest) return rest.error();
  Fields fields(*rest, {"kind", "name", "gpus", "unit"});
  fields.require({"kind", "name", "gpus"});
  const auto kind = enum_named<JobKind>(fields.text("kind").value_or(""));
  fields.text("name", 64);
  fields.text("unit", 32);
  if (!kind) fields.fail("kind", "expected run, load or sweep");
  if (!fields.error() && !body->at("gpus").is_array()) fields.fail("gpus", "expected a list of GPU ids or indexes");
  if (fields.error()) return bad_input(fields.error()->message);

  Job job = decode<Job>(*body);
  job.gpus.clear();
  for (const Json& name : body->at("gpus")) {
    const auto view = call.gpu_named(name);
    if (!view) return view.error();
    const Gpu& gpu = *(*view)->gpu;
    if (std::ranges::count(job.gpus, gpu.id) == 0) job.gpus.push_back(gpu.id);
    job.simulated |= gpu.simulated;
  }
  return call.api.save([&api = call.api, job, reporter = reporter_of(call)] {
    const auto started = api.accounting.jobs.start(job, reporter);
    return started ? json_response(priced(*started, api, PriceLookup::from_history_once_ended), 201)
                   : problem_response(started.error());
  });
}

Routed put_job(const Call& call) {
  const auto id = call.id();
  if (!id) return id.error();
  const auto body = call.json(R"({"work": 1200, "throughput": 3.5})");
  if (!body) return body.error();
  const auto rest = check_figures(*body);
  if (!rest) return rest.error();
  Fields fields(*rest, {"state"});
  if (enum_named<JobState>(fields.text("state").value_or("running")).value_or(JobState::lost) == JobState::lost) {
    fields.fail("state", "expected running, finished or failed");
  }
  if (fields.error()) return bad_input(fields.error()->message);
  return call.api.save([&api = call.api, id = *id, changes = *body, reporter = reporter_of(call)] {
    const auto job = api.accounting.jobs.update(id, changes, reporter);
    if (job) return json_response(priced(*job, api, PriceLookup::from_history_once_ended));
    const Error& error = job.error();
    return error.fault == Fault::read_only ? problem_response(403, "forbidden", error.message())
                                           : problem_response(error);
  });
}

}  // namespace gpuwatt::routes
