#include "api/routes/routes.hpp"
#include "common/text.hpp"
#include "protocol/parse.hpp"
#include "protocol/wording/service.hpp"

namespace gpuwatt::routes {
namespace {

const PolicyReply* policy_named(const std::string& name, const Snapshot& snapshot) {
  const auto found = std::ranges::find(snapshot.policies, name, &PolicyReply::name);
  return found == snapshot.policies.end() ? nullptr : &*found;
}

/// Indexes can differ after a restart, so only ids are saved, each with the model that it is now. An edit may keep a
/// card that is absent.
Status pin_gpus(Policy& policy, const Snapshot& snapshot) {
  if (!policy.spec.gpus.ids) return {};
  const PolicyReply* old = policy_named(policy.name, snapshot);
  const auto listed = old != nullptr && old->gpus.ids ? *old->gpus.ids : std::vector<std::string>();
  std::vector<std::string> ids;
  for (const std::string& name : *policy.spec.gpus.ids) {
    const auto view = snapshot.find_gpu(name);
    const auto kept = std::ranges::find(listed, to_lower(name), to_lower);
    if (!view && kept == listed.end())
      return Error{view.error().fault, why::key_wrong("gpus", view.error().reason).about("gpus")};
    const std::string& id = view ? (*view)->gpu->id : *kept;
    if (view) policy.models.emplace(id, (*view)->gpu->model);
    if (std::ranges::count(ids, id) == 0) ids.push_back(id);
  }
  policy.spec.gpus.ids = std::move(ids);
  return {};
}

HttpResponse policy_response(const std::string& name, const Snapshot& snapshot, bool tagged) {
  const PolicyReply* policy = policy_named(name, snapshot);
  if (policy == nullptr) return problem_response(Error{Fault::not_found, why::no_such_policy(quote(name))});
  HttpResponse response = json_response(*policy);
  if (tagged) response.fields.emplace_back("ETag", policy->etag);
  return response;
}

HttpResponse refusal_response(const Answer& answer) {
  if (answer.precondition_failed) return problem_response(412, "conflict", answer.refusal->error.reason);
  return problem_response(*answer.refusal);
}

/// The policy as it would stand, with each card that it covers or would move.
PolicyReply dry_run_reply(const Policy& policy, const Snapshot& before, const Snapshot& after) {
  PolicyReply reply = *policy_named(policy.name, after);
  reply.etag = {};
  reply.effects.emplace();
  for (const GpuView& view : after.gpus) {
    const PowerCap& cap = view.cap;
    const bool moves = view.index >= before.gpus.size() || cap.target_watts != before.gpus[view.index].cap.target_watts;
    if (moves || policy.covers(*view.gpu))
      reply.effects->push_back({view.gpu->id, cap.last_read_watts, cap.target_watts, cap.source, cap.reason});
  }
  return reply;
}

Precondition precondition_of(const Call& call) {
  return {std::string(call.request.if_match), std::string(call.request.if_none_match)};
}

}  // namespace

Routed get_policies(const Call& call) {
  return reply(json_response(PolicyList{call.snapshot->policies}));
}

Routed get_policy(const Call& call) {
  // The tag is a hash of all of the policy, so a guest could test guesses of its private parts against it.
  return reply(policy_response(call.subject, *call.snapshot, call.grant.role >= Role::read));
}

Routed put_policy(const Call& call) {
  const bool dry_run = call.dry_run();
  if (call.query.error()) return *call.query.error();
  auto body = call.json(R"({"type": "cap", "watts": 210, "when": {"from": "22:00", "to": "07:00"}})");
  if (!body) return body.error();
  const auto expires = decode<PolicyReply>(*body).expires;
  for (const char* shown_only : {"name", "origin", "status", "expires", "etag", "effects"}) {
    if (body->is_object()) body->erase(shown_only);
  }
  auto policy = parse_policy(call.subject, *body);
  if (!policy) return bad_request(policy.error());
  policy->expires = expires;
  if (const auto pinned = pin_gpus(*policy, *call.snapshot); !pinned) return pinned.error();

  return call.api.change({call.grant.actor, SetPolicy{*policy, precondition_of(call)}, dry_run},
                         [policy = *policy, before = call.snapshot](const Answer& answer, const Snapshot& snapshot) {
                           if (answer.refusal) return refusal_response(answer);
                           if (answer.preview) return json_response(dry_run_reply(policy, *before, snapshot));
                           return policy_response(policy.name, snapshot, true);
                         });
}

Routed delete_policy(const Call& call) {
  return call.api.change({call.grant.actor, RemovePolicy{call.subject, precondition_of(call)}},
                         [](const Answer& answer, const Snapshot& /*snapshot*/) {
                           return answer.refusal ? refusal_response(answer) : HttpResponse{.status = 204};
                         });
}

}  // namespace gpuwatt::routes
