// Caps and leases.

#include "protocol/wording/caps.hpp"
#include "api/routes/routes.hpp"
#include "api/routes/views.hpp"
#include "common/text.hpp"
#include "protocol/parse.hpp"

namespace gpuwatt::routes {
namespace {

constexpr std::string_view kCapExample = R"({"watts": 210})";

bool names_all(const Call& call) {
  return to_lower(call.subject) == "all";
}

/// With `settable_only`, "all" leaves out the cards that take no cap.
Result<std::vector<std::size_t>> cards_named(const Call& call, bool settable_only) {
  std::vector<std::size_t> cards;
  if (!names_all(call)) {
    for (const std::string_view name : split(call.subject, ',')) {
      const auto view = call.snapshot->find_gpu(trim(name));
      if (!view) return view.error();
      if (std::ranges::count(cards, (*view)->index) == 0) cards.push_back((*view)->index);
    }
    return cards;
  }
  std::vector<Reason> refusals;
  for (const GpuView& view : call.snapshot->gpus) {
    if (view.gpu->integrated || (settable_only && !view.cap.settable)) {
      refusals.push_back(
          why::on_card(view.gpu->id, view.gpu->integrated ? why::card_is_integrated() : view.cap.reason));
    } else {
      cards.push_back(view.index);
    }
  }
  // Under --read-only, the control layer gives the better answer.
  if (!cards.empty() || !settable_only || call.settings->control.read_only) return cards;
  if (refusals.empty()) refusals.push_back(why::no_card_found());
  return Error{Fault::not_supported, why::no_discrete_card(refusals)};
}

CapResult cap_result(const CardOutcome& outcome, const Snapshot& snapshot) {
  const GpuView& view = snapshot.gpus[outcome.card];
  if (!outcome.refusal) return {view.gpu->id, outcome.waiting ? 202 : 200, view.cap};
  const ErrorReply error = error_reply(*outcome.refusal);
  return {.gpu = view.gpu->id, .status = error.status, .error = error};
}

HttpResponse one_cap_response(const Answer& answer, const Snapshot& snapshot) {
  if (answer.refusal) return problem_response(*answer.refusal);
  const CapResult result = cap_result(answer.cards.front(), snapshot);
  return result.error ? problem_response(*result.error) : json_response(*result.power_cap, result.status);
}

HttpResponse all_caps_response(const Answer& answer, const Snapshot& snapshot) {
  auto refusal = answer.refusal;
  CapResults cards;
  bool waiting = false;
  for (CardOutcome outcome : answer.cards) {
    if (answer.refusal && !outcome.refusal) outcome.refusal = {Error{Fault::conflict, why::another_card_refused()}};
    if (!refusal) refusal = outcome.refusal;
    waiting = waiting || outcome.waiting;
    cards.results.push_back(cap_result(outcome, snapshot));
  }
  if (!refusal) return json_response(cards, waiting ? 202 : 200);
  if (cards.results.size() > 1)
    refusal->error.reason = (answer.refusal ? why::no_card_changed : why::see_results)(refusal->error.reason);
  return problem_response(error_reply(*refusal), cards);
}

auto response_for(const Call& call) {
  return names_all(call) || call.subject.find(',') != std::string::npos ? all_caps_response : one_cap_response;
}

Routed change_caps(const Call& call, decltype(Request::change) change) {
  const bool dry_run = call.dry_run();
  if (call.query.error()) return *call.query.error();
  return call.api.change({call.grant.actor, std::move(change), dry_run}, response_for(call));
}

Routed hold_lease(const Call& call, const Result<Json>& body, HoldLease hold) {
  const auto terms = parse_strictly<LeaseRequest>(body, {{.key = "watts", .required = hold.id.empty()}});
  if (!terms) return terms.error();
  hold.terms = *terms;
  const int status = hold.id.empty() ? 201 : 200;
  return call.api.change({call.grant.actor, std::move(hold)}, [status](const Answer& answer, const Snapshot& snapshot) {
    const auto& refusal = answer.refusal ? answer.refusal : answer.cards.front().refusal;
    if (refusal) return problem_response(*refusal);
    const GpuView& view = snapshot.gpus[answer.cards.front().card];
    const auto lease = std::ranges::find(view.leases, answer.lease, &Lease::id);
    if (lease == view.leases.end()) return problem_response(Error{Fault::not_found, why::lease_lost()});
    return json_response(lease_of(*lease, view), answer.cards.front().waiting ? 202 : status);
  });
}

Result<const GpuView*> leased_card(const Call& call) {
  for (const GpuView& view : call.snapshot->gpus) {
    if (std::ranges::count(view.leases, call.subject, &Lease::id) > 0) return &view;
    if (std::ranges::count(view.ended_leases, call.subject) > 0)
      return Error{Fault::not_found, why::lease_ended_by_hand()};
  }
  return Error{Fault::not_found, why::lease_lost()};
}

}  // namespace

Routed get_cap(const Call& call) {
  const auto cards = cards_named(call, false);
  if (!cards) return cards.error();
  Answer answer;
  for (const std::size_t card : *cards) answer.cards.push_back({card});
  return reply(response_for(call)(answer, *call.snapshot));
}

Routed put_cap(const Call& call) {
  const auto cards = cards_named(call, true);
  if (!cards) return cards.error();
  const auto request = parse_strictly<CapRequest>(call.json(kCapExample));
  if (!request) return request.error();
  if (request->override_policies && !request->span) return bad_input(why::override_needs_span());
  return change_caps(call, SetCap{*cards, *request});
}

Routed delete_cap(const Call& call) {
  const auto only =
      enum_named<CapSource::Kind>(call.query.choice("only", {"manual", "temporary", "lease"}).value_or(""));
  const auto cards = cards_named(call, false);
  if (!cards) return cards.error();
  // The demo must not touch what is saved for real cards, which are all absent there.
  return change_caps(call, ResetCap{*cards, names_all(call) && !call.settings->demo, only});
}

Routed post_lease(const Call& call) {
  const auto view = call.snapshot->find_gpu(call.subject);
  if (!view) return view.error();
  const auto body = call.json(R"({"watts": 210, "ttl_seconds": 10, "holder": "sweep"})");
  return hold_lease(call, body, {(*view)->index});
}

Routed put_lease(const Call& call) {
  const auto view = leased_card(call);
  if (!view) return view.error();
  const auto body = trim(call.body).empty() ? Json::object() : call.json(kCapExample);
  return hold_lease(call, body, {(*view)->index, call.subject});
}

Routed delete_lease(const Call& call) {
  const auto view = leased_card(call);
  if (!view) return view.error();
  return call.api.change({call.grant.actor, EndLease{(*view)->index, call.subject}}, done_or_refused);
}

}  // namespace gpuwatt::routes
