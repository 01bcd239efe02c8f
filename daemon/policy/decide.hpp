#pragma once

// Which cap wins. No clock, file or thread is touched here: the same facts give the same plan.

#include <any>
#include <map>
#include <span>

#include "daemon/policy/allocation.hpp"
#include "daemon/policy/policy.hpp"
#include "protocol/intents.hpp"

namespace gpuwatt {

/// A cap that outranks a card's other intents for as long as its holder renews it. It is never saved.
struct Lease {
  std::string id;
  std::string holder;
  Duration ttl{};
  TimedValue cap;
};

struct CardFacts {
  const Gpu* gpu = nullptr;
  GpuState state = GpuState::active;
  std::string refusal;  ///< Why no cap can be set; empty if one can.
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
  Intents intents;
  std::optional<Lease> lease;
  std::string clock_shortfall;  ///< Why a target under the lowest cap is not met; empty if it is, or may yet be.

  bool adjustable() const { return refusal.empty() && range; }
  bool writable() const { return refusal.empty() && (state == GpuState::active || state == GpuState::idle); }
};

struct Facts {
  std::vector<CardFacts> cards;
  std::map<std::string, int> absent_watts;  ///< By lower-case id, the fallback of each card not seen since the start.
  Instant now;
  cctz::time_zone zone;
  std::optional<double> price_per_kwh;
};

struct Decision {
  std::optional<int> target_watts;  ///< Within the card's range. Empty: leave the card alone.
  CapSource source;
  std::string reason = "no cap was asked for";
  std::string warning;
  bool restoring = false;  ///< Nothing applies any more: once at the target, the card is unmanaged.
  bool fitted = false;     ///< What was asked for lies outside the card's range.
  std::vector<CapLimit> limits;
};

struct Plan {
  std::vector<Decision> decisions;  ///< One per card.
  std::vector<PolicyState> states;  ///< One per policy.
  std::vector<BudgetGroup> budgets;
};

/// What each type of policy carries from one decision to the next. Only that type knows what is in it.
using PolicyMemory = std::map<PolicyType, std::any>;

/// Each card starts from its strongest intent, and each policy in turn may lower that.
Plan decide(std::span<const Policy> policies, const Facts& facts, PolicyMemory& memory);

}  // namespace gpuwatt
