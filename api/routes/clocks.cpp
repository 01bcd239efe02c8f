// Fixed clock limits.

#include "api/routes/routes.hpp"
#include "protocol/parse.hpp"

namespace gpuwatt::routes {
namespace {

Handled change_clock(const Call& call, decltype(Request::change) change) {
  return call.api.change({call.grant.actor, std::move(change)}, [](const Answer& answer, const Snapshot& snapshot) {
    const auto& refusal = answer.refusal ? answer.refusal : answer.cards.front().refusal;
    if (refusal) return problem_response(*refusal);
    const CardOutcome& outcome = answer.cards.front();
    return json_response(snapshot.gpus[outcome.card].clock, outcome.waiting ? 202 : 200);
  });
}

}  // namespace

Routed get_clock_limit(const Call& call) {
  const auto view = call.snapshot->find_gpu(call.subject);
  if (!view) return view.error();
  return reply(json_response((*view)->clock));
}

Routed put_clock_limit(const Call& call) {
  const auto view = call.snapshot->find_gpu(call.subject);
  if (!view) return view.error();
  const auto request = parse_strictly<ClockRequest>(call.json(R"({"mhz": 1800})"));
  if (!request) return request.error();
  return change_clock(call, SetClock{(*view)->index, *request});
}

Routed delete_clock_limit(const Call& call) {
  const auto view = call.snapshot->find_gpu(call.subject);
  if (!view) return view.error();
  return change_clock(call, ResetClock{(*view)->index});
}

}  // namespace gpuwatt::routes
