// "tune": each program gets the lowest cap that costs it at most a share of its speed.

#include "daemon/policy/policy_type.hpp"
#include "daemon/tuning/card_tuner.hpp"
#include "protocol/wording/tuning.hpp"

namespace gpuwatt {
namespace {

using Tuners = std::map<std::pair<std::string, std::string>, tuning::CardTuner>;  ///< By a card's id and model.

std::optional<FieldError> read_tune(const Json& object, PolicySpec& /*spec*/) {
  Fields fields(object, {"type", "max_slowdown", "settle", "measure"});
  fields.require({"max_slowdown"});
  return fields.error();
}

std::string summarize_tune(const PolicySpec& spec) {
  return fmt::format("the lowest cap that costs a program at most {:g} % of its speed", *spec.max_slowdown * 100);
}

/// Of the policies that apply to a card, the one that allows the least slowdown tunes it.
const ActivePolicy* tuner_of(std::size_t card, std::span<const ActivePolicy> policies) {
  const ActivePolicy* found = nullptr;
  for (const ActivePolicy& active : policies) {
    if (!std::ranges::binary_search(active.cards, card)) continue;
    if (found == nullptr || *active.policy.spec.max_slowdown < *found->policy.spec.max_slowdown) found = &active;
  }
  return found;
}

bool works_on_another_card(const CardFacts& card, const Facts& facts) {
  if (card.workers.process == nullptr) return false;
  const std::string launch = work::launch_of(*card.workers.process);
  return std::ranges::any_of(facts.cards, [&](const CardFacts& other) {
    return &other != &card && std::ranges::any_of(other.processes, [&](const Process& holder) {
      return holder.working == true && work::launch_of(holder) == launch;
    });
  });
}

tuning::Observation observe_card(std::size_t index, const Draft& draft) {
  using Count = work::Workers::Count;
  static const tuning::CurveSet kNoCurves;
  const CardFacts& card = draft.facts.cards[index];
  const Range& range = *card.range;
  tuning::Observation seen{.gpu = *card.gpu,
                           .curves = draft.facts.curves ? *draft.facts.curves : kNoCurves,
                           .now = draft.facts.now,
                           .own_watts = card.intents.manual ? range.fit(*card.intents.manual) : card.original_watts(),
                           .floor_watts = range.floor_watts,
                           .allowed_watts = draft.wanted_watts(index),
                           .cap_watts = card.cap_watts,
                           .sampled_at = card.sampled_at,
                           .sample = card.sample,
                           .spans_cards = works_on_another_card(card, draft.facts)};
  for (const Process& holder : card.processes) {
    seen.holders.insert(holder.program());
    if (card.workers.count == Count::several && holder.working == true) seen.workers.insert(holder.program());
  }
  if (const Process* worker = card.workers.process) {
    seen.workers.insert(worker->program());
    // Another job may rest on the card, and its steps say nothing of this one.
    const int reporter = card.steps ? card.steps->reporter_pid : 0;
    if (reporter != 0 && (reporter == worker->pid || reporter == worker->origin.launcher_pid)) seen.steps = card.steps;
  }
  if (card.workers.count == Count::unknown && card.working == true) seen.workers.insert("");

  if (card.workers.count == Count::several) seen.obstacle = why::tuning_several_workers();
  if (card.clock_limited) seen.obstacle = why::tuning_clock_limited();
  if (card.lease) seen.obstacle = why::tuning_leased();
  return seen;
}

TuningStatus tune_card(tuning::CardTuner& tuner, const ActivePolicy& active, std::size_t index, Draft& draft) {
  const CardFacts& card = draft.facts.cards[index];
  const PolicySpec& spec = active.policy.spec;
  const bool stands_aside = card.lease && card.lease->measuring;
  if (stands_aside || draft.is_lifted(active, index)) {
    tuner = {};
    return {.gpu = card.gpu->id, .reason = stands_aside ? why::tuning_stands_aside() : why::tuning_lifted()};
  }
  const tuning::Goal usual;
  auto [status, measuring, learned] =
      tuner.observe(observe_card(index, draft),
                    {*spec.max_slowdown, spec.settle.value_or(usual.settle), spec.measure.value_or(usual.measure)});
  if (status.cap_watts) draft.impose(active, index, *status.cap_watts, status.reason);
  if (learned) draft.plan.learned.push_back(*std::move(learned));
  draft.plan.decisions[index].measuring = measuring;
  return status;
}

void apply_tune(std::span<const ActivePolicy> policies, Draft& draft, std::any& memory) {
  auto& tuners = memory_as<Tuners>(memory);
  Tuners previous = std::exchange(tuners, {});  // Those that are not used again are dropped.
  for (const ActivePolicy& active : policies) {
    active.state.active = !active.cards.empty();
    for (const std::size_t index : active.cards) {
      const Gpu& gpu = *draft.facts.cards[index].gpu;
      const ActivePolicy* chosen = tuner_of(index, policies);
      if (chosen == &active) {
        auto& tuner = tuners[{gpu.id, gpu.model}] = std::move(previous[{gpu.id, gpu.model}]);
        active.state.tuning->push_back(tune_card(tuner, active, index, draft));
      } else {
        active.state.tuning->push_back({.gpu = gpu.id, .reason = why::tuning_other_policy(chosen->policy.name)});
      }
    }
  }
}

}  // namespace

extern const PolicyHandler kTuneHandler{read_tune, summarize_tune, check_listed_cards, apply_tune};

}  // namespace gpuwatt
