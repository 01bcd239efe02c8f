#pragma once

// A card's address changes when another is fitted in front of it, or when it is put in another slot.

#include "daemon/control/intent_store.hpp"
#include "daemon/history/records.hpp"

namespace gpuwatt {

struct CardMoves {
  std::vector<GpuMove> moves;
  std::vector<Problem> doubts;  ///< Of cards that may be one whose caps or policies now hold nothing.
};

/// Gives what is saved for a card to its new address. A card is known by its unique id, or else by its model if the box
/// has and had only one of that.
CardMoves follow_cards(std::span<const Gpu* const> present, IntentStore& intents);

}  // namespace gpuwatt
