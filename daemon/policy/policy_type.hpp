#pragma once

// What a type of policy provides, and the tools that all types share. Each type is a file in types/.

#include "daemon/policy/decide.hpp"

namespace gpuwatt {

/// How long work still counts after it has stopped, so that a checkpoint or a gap between requests moves no cap.
inline constexpr Duration kWorkHold = 5s;

/// A policy that is within its schedule. `state.reason` starts out as a description of its conditions.
struct ActivePolicy {
  const Policy& policy;
  PolicyState& state;
  std::vector<std::size_t> cards;  ///< Those that it covers, that are adjustable, and that meet its conditions.
};

/// The plan while decide() builds it.
struct Draft {
  /// The card's cap so far: its intent under the earlier ceilings, or else what it had before gpuwatt.
  int wanted_watts(std::size_t card) const;
  /// Gives the card a target if it has none, so that it is not handed back while a policy watches it.
  void keep_managed(std::size_t card);
  /// Puts a ceiling on a card. The caller keeps it at or above the card's floor.
  void impose(const ActivePolicy& active, std::size_t card, int watts, const Reason& reason);
  void report_unreachable(const ActivePolicy& active, std::size_t card, const Reason& cause);
  /// Whether a cap that overrides policies is on the card. Says so in the policy's state.
  bool is_lifted(const ActivePolicy& active, std::size_t card) const;

  const Facts& facts;
  Plan plan;
};

struct PolicyHandler {
  /// Checks that `object` has the type's own keys and no others, and adds defaults to `spec`, which was read from it.
  std::optional<FieldError> (*read)(const Json& object, PolicySpec& spec);
  /// Such as "at most 210 W".
  std::string (*summary)(const PolicySpec& spec);
  /// Why the API should refuse the policy on these cards.
  std::optional<Refusal> (*check)(const Policy& policy, std::span<const CardFacts> cards);
  /// Called in every decision with all active policies of the type, even if there are none.
  void (*apply)(std::span<const ActivePolicy> policies, Draft& draft, std::any& memory);
  /// What will go wrong on a card that it covers, whether or not it applies now. May be null.
  std::optional<Reason> (*warn)(const PolicySpec& spec, const CardFacts& card) = nullptr;
  /// Whether one card that meets the conditions brings in all the others.
  bool joins_cards = false;
};

const PolicyHandler& handler_of(PolicyType type);

/// Sets a policy's state, unless it has a graver one already.
void report_state(PolicyState& status, PolicyPhase state, Reason reason);

/// Completes a policy's status once its ceilings are known: whether the cards are really under them.
void complete_status(const Policy& policy, std::span<const std::size_t> met, const Facts& facts, PolicyState& status);

/// PolicyHandler::read for a type whose one key is "watts".
std::optional<FieldError> read_watts_alone(const Json& object, PolicySpec& spec);

/// Refuses a policy that lists a card which takes no cap.
std::optional<Refusal> check_listed_cards(const Policy& policy, std::span<const CardFacts> cards);

/// The ids that a policy lists and no card has.
std::vector<std::string> missing_ids(const Policy& policy, std::span<const CardFacts> cards);

template <typename T>
T& memory_as(std::any& memory) {
  return memory.has_value() ? std::any_cast<T&>(memory) : memory.emplace<T>();
}

}  // namespace gpuwatt
