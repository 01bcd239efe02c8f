#include <fmt/format.h>

#include "api/routes/routes.hpp"
#include "common/text.hpp"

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
    if (!view && kept == listed.end()) return Error{view.error().fault, "gpus: " + view.error().message()};
    const std::string& id = view ? (*view)->gpu->id : *kept;
    if (view) policy.models.emplace(id, (*view)->gpu->model);
    if (std::ranges::count(ids, id) == 0) ids.push_back(id);
  }
  policy.spec.gpus.ids = std::move(ids);
  return {};
}

HttpResponse policy_response(const std::string& name, const Snapshot& snapshot, bool tagged) {
  const PolicyReply* policy = policy_named(name, snapshot);
  if (policy == nullptr) {
    return problem_response(
        Error{Fault::not_found, fmt::format("there is no policy {}: /api/v1/policies lists them", quote(name))});
  }
  HttpResponse response = json_response(*policy);
  if (tagged) response.fields.emplace_back("ETag", policy->etag);
  return response;
}

HttpResponse refusal_response(const Answer& answer) {
  if (answer.precondition_failed) return problem_response(412, "conflict", answer.refusal->error.message());
  return problem_response(*answer.refusal);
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
  const auto dry_run = call.query.choice("dry_run", {"true", "false", "1", "0"});
  if (call.query.error()) return *call.query.error();
  auto body = call.json(R"({"type": "cap", "watts": 210, "when": {"from": "22:00", "to": "07:00"}})");
  if (!body) return body.error();
  const auto expires = decode<PolicyReply>(*body).expires;
  for (const char* shown_only : {"name", "origin", "status", "expires", "etag", "effects"}) {
    if (body->is_object()) body->erase(shown_only);
  }
  auto policy = parse_policy(call.subject, *body);
  if (!policy) return bad_input(policy.error().message);
  policy->expires = expires;
  if (const auto pinned = pin_gpus(*policy, *call.snapshot); !pinned) return pinned.error();

  const SetPolicy request{*policy, dry_run == "true" || dry_run == "1", precondition_of(call)};
  return call.api.change(
      {call.grant.actor, request}, [name = policy->name](const Answer& answer, const Snapshot& snapshot) {
        if (answer.refusal) return refusal_response(answer);
        return answer.dry_run ? json_response(*answer.dry_run) : policy_response(name, snapshot, true);
      });
}

Routed delete_policy(const Call& call) {
  return call.api.change({call.grant.actor, RemovePolicy{call.subject, precondition_of(call)}},
                         [](const Answer& answer, const Snapshot& /*snapshot*/) {
                           return answer.refusal ? refusal_response(answer) : HttpResponse{.status = 204};
                         });
}

}  // namespace gpuwatt::routes
