#pragma once

#include <map>

#include "daemon/history/rows.hpp"

namespace gpuwatt::store {

/// Adds samples to the minutes, quarters and hours in the file, within the caller's transaction.
///
/// Rows are merged with what is there, so samples may come in any order and a minute may be filled in parts.
class Rollups {
 public:
  explicit Rollups(Database& database) : database_(database) {}

  void add(std::int64_t card_number, const SampleRow& row);
  /// Adds the stored samples in [from, to).
  void add_stored(WallTime from, WallTime to);
  /// Writes what is still held in memory.
  void finish();

 private:
  struct Summary {
    std::int64_t samples = 0;
    Integer throttle;
    Amounts amounts;
    std::array<Amounts, 4> quarters;
    std::array<Aggregate, kGauges.size()> gauges;

    static Summary read(const Statement& row, std::size_t tier);
    void bind(Statement& row, std::size_t tier) const;
    void add(const Summary& other);
  };

  /// The rows of one period of one tier.
  struct Period {
    WallTime start;
    std::map<std::int64_t, Summary> cards;
    std::optional<Statement> select;
    std::optional<Statement> replace;
  };

  void write(std::size_t tier);

  Database& database_;
  std::array<Period, kTiers.size()> open_;
};

}  // namespace gpuwatt::store
