// Jobs, as the measuring commands report them and as the daemon observes them.

#include <climits>

#include "api/routes/routes.hpp"
#include "daemon/accounting/energy_report.hpp"
#include "protocol/parse.hpp"

namespace gpuwatt::routes {
namespace {

constexpr double kMaxEndedSecondsAgo = 86'400;

template <typename T>
Result<T> parse_job(const Result<Json>& body, std::initializer_list<KeyRule> rules) {
  auto parsed = parse_strictly<T>(body, rules);
  if (parsed && !parsed->report.is_object()) return bad_input("report: expected an object");
  return parsed;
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

Routed get_running_jobs(const Call& call) {
  const PageQuery page = call.page();
  if (call.query.error()) return *call.query.error();
  return call.api.query([&api = call.api, page] {
    JobList list;
    for (Job& job : api.accounting.jobs.running()) {
      if (job.id >= page.before.value_or(INT64_MAX) || job.started < page.from || (page.to && job.started >= page.to))
        continue;
      list.more = std::ssize(list.jobs) + 1 == page.limit;
      if (list.more) break;
      list.jobs.push_back(priced(std::move(job), api, PriceLookup::from_history));
    }
    return json_response(std::move(list));
  });
}

}  // namespace

Routed get_jobs(const Call& call) {
  if (call.query.choice("state", {"running"})) return get_running_jobs(call);
  return list_reports(call, ReportKind::job, "jobs", [&api = call.api](const StoredReport& report, bool sees_names) {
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
  const auto request = parse_job<JobRequest>(body, {{.key = "kind", .required = true},
                                                    {.key = "name", .max = 64, .required = true},
                                                    {.key = "unit", .max = 32},
                                                    {.key = "gpus", .ignored = true},
                                                    {"pid", 1, INT_MAX}});
  if (!request) return request.error();
  if (request->kind == JobKind::observed) return bad_input("kind: expected run, load or sweep");
  if (!body->value("gpus", Json()).is_array()) return bad_input("gpus: expected a list of GPU ids or indexes");

  Job job{*request};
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
  auto body = call.json(R"({"work": 1200, "throughput": 3.5})");
  const auto update = parse_job<JobUpdate>(body, {{"ended_seconds_ago", 0, kMaxEndedSecondsAgo}});
  if (!update) return update.error();
  if (update->state == JobState::lost) return bad_input("state: expected running, finished, failed or ended");
  (*body)["state"] = encode(update->state);  // It may have come in another letter case.
  if (body->value("report", Json()).is_null()) body->erase("report");
  return call.api.save([&api = call.api, id = *id, changes = *body, reporter = reporter_of(call)] {
    const auto job = api.accounting.jobs.update(id, changes, reporter);
    if (job) return json_response(priced(*job, api, PriceLookup::from_history_once_ended));
    const Error& error = job.error();
    return error.fault == Fault::read_only ? problem_response(403, "forbidden", error.reason) : problem_response(error);
  });
}

}  // namespace gpuwatt::routes
