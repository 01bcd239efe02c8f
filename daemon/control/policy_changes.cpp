#include "common/text.hpp"
#include "daemon/control/changes.hpp"
#include "daemon/policy/policy_type.hpp"
#include "protocol/codec.hpp"

namespace gpuwatt {
namespace {

constexpr std::size_t kMaxPolicies = 100;

std::optional<Change> refuse_file_policy(const std::string& name, const IntentStore& intents) {
  const Policy* policy = intents.find_policy(name);
  if (policy == nullptr || policy->origin != PolicyOrigin::file) return std::nullopt;
  return refuse(Fault::read_only, why::policy_from_file(name));
}

std::optional<Change> refuse_unmet(const Precondition& asked, const std::string& name, const IntentStore& intents) {
  const Policy* policy = intents.find_policy(name);
  const auto listed_in = [&](std::string_view tags) {
    return policy != nullptr && (trim(tags) == "*" || tags.find(policy->etag) != std::string_view::npos);
  };
  Reason reason;
  if (listed_in(asked.if_none_match)) reason = why::policy_exists(quote(name));
  if (!asked.if_match.empty() && !listed_in(asked.if_match))
    reason = (policy != nullptr ? why::policy_changed : why::policy_gone)(quote(name));
  if (reason.empty()) return std::nullopt;
  Change refused = refuse(Fault::conflict, reason);
  refused.answer.precondition_failed = true;
  return refused;
}

/// Takes over what an edit leaves as it was: the models of absent cards, and the deadline.
Policy edited_policy(Policy policy, const Policy* old, WallTime now) {
  for (const std::string& id : policy.spec.gpus.ids.value_or(std::vector<std::string>())) {
    if (old != nullptr && old->models.contains(id)) policy.models.emplace(id, old->models.at(id));
  }
  if (old == nullptr || old->expires != policy.expires || old->spec.span.value_or(0s) != policy.spec.span.value_or(0s))
    policy.expires = policy.spec.span ? std::optional(now + *policy.spec.span) : std::nullopt;
  return policy;
}

}  // namespace

Change prepare(const SetPolicy& request, const RequestContext& context) {
  const IntentStore& intents = context.engine.intents();
  const Policy policy = edited_policy(request.policy, intents.find_policy(request.policy.name), context.now.wall);
  if (auto refused = refuse_unmet(request.precondition, policy.name, intents)) return *std::move(refused);
  if (auto refused = refuse_file_policy(policy.name, intents)) return *std::move(refused);
  const auto& saved = intents.state().policies;
  if (saved.size() >= kMaxPolicies && !saved.contains(policy.name))
    return refuse(Fault::conflict, why::too_many_policies(kMaxPolicies));
  const Facts facts = context.engine.facts(intents, context.cards, context.now);
  if (policy.spec.enabled) {
    if (const auto mistake = policy.conditions.mistake()) return refuse(Fault::bad_input, mistake->message);
    if (auto refusal = handler_of(*policy.spec.type).check(policy, facts.cards)) return {{std::move(refusal)}};
  }

  const SavedPolicy entry{dump_json(encode(policy.spec)), policy.models, policy.expires};
  Change change{.edits = {[name = policy.name, entry](SavedState& state) { state.policies[name] = entry; }}};
  // A configuration tool sets the same policy again at each of its runs, which is no news.
  const auto old = saved.find(policy.name);
  if (old == saved.end() || old->second.json != entry.json || old->second.models != entry.models ||
      old->second.expires != entry.expires)
    change.on_saved = [context, policy] {
      context.engine.announce(policy, EventType::policy_set, why::policy_set(policy.name, summary_of(policy)),
                              context.now, context.actor);
    };
  return change;
}

Change prepare(const RemovePolicy& request, const RequestContext& context) {
  const std::string& name = request.name;
  if (auto refused = refuse_unmet(request.precondition, name, context.engine.intents())) return *std::move(refused);
  if (auto refused = refuse_file_policy(name, context.engine.intents())) return *std::move(refused);
  if (!context.engine.intents().state().policies.contains(name))
    return refuse(Fault::not_found, why::no_such_policy(quote(name)));
  const Policy* found = context.engine.intents().find_policy(name);
  return {.edits = {[name](SavedState& state) { state.policies.erase(name); }},
          .on_saved = [context, policy = found != nullptr ? *found : Policy{name}] {
            context.engine.announce(policy, EventType::policy_removed, why::policy_removed(policy.name), context.now,
                                    context.actor);
          }};
}

}  // namespace gpuwatt
