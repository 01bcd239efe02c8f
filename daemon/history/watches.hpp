#pragma once

// When each card was measured or seen to rest, and so when it was neither. All runs within the caller's transaction.

#include <map>

#include "daemon/history/backlog.hpp"

namespace gpuwatt::store {

/// A watch that goes on is written only once a minute, which spares a page in most commits.
/// `numbers` are the file's, by position in the batch.
void write_watches(Database& database, const Batch& batch, const std::vector<std::int64_t>& numbers);

/// Brings each card's last watch up to its last sample.
void complete_watches(Database& database);

/// Sums the watches of each card over each period.
class WatchTotals {
 public:
  explicit WatchTotals(const std::vector<WallTime>& bounds) : bounds_(bounds) {}

  /// `positions` gives each card's number in the file the position under which it is added.
  void add_stored(Database& database, const std::map<std::int64_t, std::size_t>& positions);
  /// A card's watches must come in order. Time that two of them hold counts once.
  void add(std::size_t card, const Watch& watch);
  Coverage finish(std::size_t card) { return std::move(of(card).coverage); }

 private:
  struct CardTotal {
    Coverage coverage;
    WallTime counted_until;
  };

  CardTotal& of(std::size_t card);
  void note_seen(std::size_t card, WallTime time);

  const std::vector<WallTime>& bounds_;
  std::map<std::size_t, CardTotal> cards_;
};

}  // namespace gpuwatt::store
