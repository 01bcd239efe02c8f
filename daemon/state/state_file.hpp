#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "protocol/clocks.hpp"
#include "protocol/intents.hpp"
#include "protocol/status.hpp"

namespace gpuwatt {

/// A card's id and model.
using CardKey = std::pair<std::string, std::string>;

struct SavedCard {
  Intents cap;
  Intents clock;                          ///< A fixed ceiling. What was there before is in the claim.
  std::optional<ClockClaim> clock_claim;  ///< Holds for one boot.
  // For a card in a budget, the most that it may draw while it cannot be read:
  std::optional<int> fallback_watts;  ///< After a reset.
  std::optional<int> asleep_watts;    ///< In its present sleep. Holds for one boot.
  /// The latest that a person ended, so that their holders do not take them again. Holds for one boot.
  std::vector<std::string> ended_leases;

  bool operator==(const SavedCard&) const = default;
};

struct SavedPolicy {
  std::string json;
  std::map<std::string, std::string> models;  ///< By GPU id.
  std::optional<WallTime> expires;
  bool loaded = false;  ///< As in TimedValue.

  bool operator==(const SavedPolicy&) const = default;
};

struct SavedState {
  std::map<CardKey, SavedCard> cards;
  std::map<std::string, SavedPolicy> policies;  ///< By name.
  std::map<CardKey, std::string> known_cards;   ///< Each card that has been seen, with its unique id if it has one.
  /// For the configuration's policies, by name: where the cards that they list have moved to.
  std::map<std::string, std::map<std::string, std::string>> moved_cards;
  std::string damage;  ///< How the file before this one was lost. It stays until a person sets something.

  bool operator==(const SavedState&) const = default;
};

/// state.json: the caps and policies that must outlive the daemon, kept apart from the history.
class StateFile {
 public:
  StateFile(std::string path, std::string boot_id);

  /// Never fails. A damaged file is moved aside; one that is from a newer version, or cannot be read, is left as it is
  /// and never saved over. Either way the state is empty, and its `damage` or problem() says why.
  SavedState load();

  /// Durable on return, also on a full disk, for which space is set aside.
  Status save(const SavedState& state);

  /// What is wrong now, if anything.
  std::optional<Problem> problem() const { return problem_; }
  /// Whether the file has been removed, or the last save failed for a reason that may pass.
  bool needs_saving() const;
  /// Whether it was load() that found the damage.
  bool found_damaged() const { return found_damaged_; }

 private:
  Status write(const std::string& text) const;

  std::string path_;
  std::string boot_id_;
  std::optional<Problem> problem_;
  bool untouchable_ = false;
  bool found_damaged_ = false;
};

}  // namespace gpuwatt
