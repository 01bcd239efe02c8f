#pragma once

// Which cap wins. No clock, file or thread is touched here: the same facts give the same plan.

#include <any>
#include <map>
#include <memory>
#include <span>

#include "daemon/policy/allocation.hpp"
#include "daemon/policy/policy.hpp"
#include "daemon/tuning/curves.hpp"
#include "daemon/tuning/speed_meter.hpp"
#include "daemon/work/card_work.hpp"
#include "protocol/intents.hpp"
#include "protocol/wording/policies.hpp"

namespace gpuwatt {

/// A cap that outranks a card's other intents for as long as its holder renews it. It is never saved.
struct Lease {
  std::string id;
  std::string holder;
  Duration ttl{};
  TimedValue cap;
  bool measuring = false;  ///< Its holder compares caps.
  std::string scope;       ///< As in LeaseRequest.
};

struct CardFacts {
  const Gpu* gpu = nullptr;
  GpuState state = GpuState::active;
  Reason refusal;  ///< Why no cap can be set; empty if one can.
  bool writes_fail = false;
  bool sleeps = false;                  ///< It has been seen idle or asleep, so it may soon sleep again.
  std::optional<Range> range;           ///< The latest.
  std::optional<Range> first_range;     ///< What a policy's "min", "max" and "default" mean, since ranges drift.
  std::optional<int> cap_watts;         ///< The latest reading.
  std::optional<int> worst_case_watts;  ///< The most that it may draw until it is written to.
  std::optional<int> fallback_watts;    ///< The most that it may draw after a reset.
  Duration sampled_at{};
  Sample sample;
  std::optional<bool> working;
  std::span<const Process> processes;
  work::Workers workers;
  std::optional<tuning::StepCount> steps;  ///< What the job on it last reported.
  Intents intents;
  std::optional<Lease> lease;
  bool clock_limited = false;  ///< A person asked for a fixed clock limit.
  Reason clock_shortfall;      ///< Why a target under the lowest cap is not met; empty if it is, or may yet be.

  /// The cap that an adjustable card had before gpuwatt, or has now if it was never written to.
  int original_watts() const;
  bool adjustable() const { return refusal.empty() && range; }
  bool writable() const { return refusal.empty() && (state == GpuState::active || state == GpuState::idle); }
};

struct Facts {
  std::vector<CardFacts> cards;
  std::map<std::string, int> absent_watts;  ///< By lower-case id, the fallback of each card not seen since the start.
  Instant now;
  cctz::time_zone zone;
  std::optional<double> price_per_kwh;
  std::shared_ptr<const tuning::CurveSet> curves;  ///< May be null.
};

struct Decision {
  std::optional<int> target_watts;  ///< Within the card's range. Empty: leave the card alone.
  CapSource source;
  Reason reason = why::no_cap_asked();
  Reason warning;
  bool restoring = false;  ///< Nothing applies any more: once at the target, the card is unmanaged.
  bool fitted = false;     ///< What was asked for lies outside the card's range.
  std::vector<CapLimit> limits;
  std::optional<int> original_watts;  ///< The cap that the card had before gpuwatt first wrote to it.
  bool measuring = false;             ///< A policy measures the card, and wants it read often.
};

struct Plan {
  std::vector<Decision> decisions;  ///< One per card.
  std::vector<PolicyState> states;  ///< One per policy.
  std::vector<BudgetGroup> budgets;
  std::vector<Curve> learned;  ///< They must be among the curves of the next facts.
};

/// What is carried from one decision to the next.
struct PolicyMemory {
  std::map<PolicyType, std::any> by_type;  ///< Only that type knows what is in it.
  /// By policy and card, the uptime until which `when.working` counts as met.
  std::map<std::pair<std::string, std::string>, Duration> working_until;
};

/// Each card starts from its strongest intent, and each policy in turn may lower that.
Plan decide(std::span<const Policy> policies, const Facts& facts, PolicyMemory& memory);

}  // namespace gpuwatt
