#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "daemon/history/queries.hpp"
#include "daemon/history/ranges.hpp"
#include "daemon/history/usage.hpp"
#include "daemon/history/watches.hpp"

namespace gpuwatt::store {
namespace {

/// Sums the energy of every card over each period.
class EnergyTotals {
 public:
  EnergyTotals(const std::vector<WallTime>& bounds, const Watermarks& marks, const EnergyDetail& detail)
      : bounds_(bounds) {
    if (detail.grouping) usage_.emplace(bounds, marks, *detail.grouping);
    if (detail.coverage) watches_.emplace(bounds);
  }

  void add_stored(Database& database, const Watermarks& marks) {
    Statement cards(database, "SELECT number, id, model, name, integrated, simulated FROM card_rows ORDER BY arrival");
    while (cards.next()) {
      const Gpu gpu{.id = cards.text(1),
                    .model = cards.text(2),
                    .name = cards.text(3),
                    .integrated = cards.integer(4) != 0,
                    .simulated = cards.integer(5) != 0};
      by_number_[cards.integer(0)] = position_of(gpu);
    }

    std::vector<Statement> tiers;
    tiers.reserve(kTiers.size());
    for (const Tier& tier : kTiers) {
      const std::string columns = &tier == &kTiers[kHours] ? quarter_columns() : amount_columns();
      tiers.emplace_back(database, fmt::format("SELECT key{} FROM {} WHERE key >= ? AND key < ?", columns, tier.table));
    }
    for (std::size_t period = 0; period + 1 < bounds_.size(); ++period) {
      for (const Segment& segment : cover(marks, kHours, bounds_[period], bounds_[period + 1])) {
        add_piece(tiers[segment.tier], segment, period);
      }
    }
    if (usage_) usage_->add_stored(database, by_number_);
    if (watches_) watches_->add_stored(database, by_number_);
  }

  void add_waiting(const Batch& waiting) {
    std::vector<std::size_t> positions;
    positions.reserve(waiting.cards.size());
    for (const auto& card : waiting.cards) positions.push_back(position_of(*card.gpu));
    for (const SampleRow& row : waiting.samples) {
      const auto period = std::upper_bound(bounds_.begin(), bounds_.end(), row.time) - bounds_.begin() - 1;
      cards_[positions[static_cast<std::size_t>(row.card)]].add(static_cast<std::size_t>(period), row.known_amounts());
    }
    for (const Watch& watch : watches_ ? waiting.all_watches() : std::vector<Watch>())
      watches_->add(positions[static_cast<std::size_t>(watch.card)], watch);
    if (!usage_) return;
    for (const UsageRow& row : waiting.usage) usage_->add(positions[static_cast<std::size_t>(row.card)], row);
  }

  std::vector<EnergyUse> finish() {
    std::vector<EnergyUse> uses;
    for (const auto& [gpu, millijoules, savings] : cards_) {
      EnergyUse use{gpu.id, gpu.name, gpu.integrated, gpu.simulated, {}, gpu.model, {}, savings};
      for (const Integer& sum : millijoules) {
        use.joules.push_back(sum ? std::optional(static_cast<double>(*sum) / kMillijoulesPerJoule) : std::nullopt);
      }
      if (usage_) use.groups = usage_->finish(uses.size(), millijoules);
      if (watches_) use.coverage = watches_->finish(uses.size());
      uses.push_back(std::move(use));
    }
    std::stable_sort(uses.begin(), uses.end(), [](auto& a, auto& b) { return a.gpu < b.gpu; });
    return uses;
  }

 private:
  struct GpuTotal {
    Gpu gpu;
    std::vector<Integer> millijoules;
    std::map<std::size_t, SavingUse> savings;

    void add(std::size_t period, const Amounts& amounts) {
      add_to(millijoules[period], amounts[kEnergy]);
      if (!amounts[kCovered]) return;
      SavingUse& saving = savings[period];
      saving.joules += static_cast<double>(amounts[kSaved].value_or(0)) / kMillijoulesPerJoule;
      saving.lost_seconds += static_cast<double>(amounts[kLost].value_or(0)) / kMicrosecondsPerSecond;
      saving.covered_joules += static_cast<double>(*amounts[kCovered]) / kMillijoulesPerJoule;
    }
  };

  std::size_t position_of(const Gpu& gpu) {
    auto card = std::find_if(cards_.begin(), cards_.end(), [&](const GpuTotal& c) { return same_card(c.gpu, gpu); });
    if (card == cards_.end()) card = cards_.insert(card, {gpu, std::vector<Integer>(bounds_.size() - 1)});
    return static_cast<std::size_t>(card - cards_.begin());
  }

  /// What cannot be split at a bound counts, once, for the period in which it starts.
  void add_piece(Statement& rows, const Segment& segment, std::size_t period) {
    const int parts = segment.tier == kHours ? 4 : 1;
    for (rows.with(key_of(segment.from), key_of(segment.to)); rows.next();) {
      const std::int64_t key = rows.integer(0);
      const auto card = by_number_.find(card_of(key));
      for (int part = 0; part < parts && card != by_number_.end(); ++part) {
        const WallTime start = time_of(key) + part * kTiers[kQuarters].span;
        if (start < bounds_[period] || start >= bounds_[period + 1]) continue;
        int column = 1 + part * static_cast<int>(kAmounts.size());
        cards_[card->second].add(period, read_amounts(rows, column));
      }
    }
  }

  const std::vector<WallTime>& bounds_;
  std::vector<GpuTotal> cards_;
  std::map<std::int64_t, std::size_t> by_number_;
  std::optional<UsageTotals> usage_;
  std::optional<WatchTotals> watches_;
};

}  // namespace

std::vector<EnergyUse> read_energy(const HistoryView& view, const std::vector<WallTime>& bounds,
                                   const EnergyDetail& detail) {
  EnergyTotals totals(bounds, view.marks, detail);
  if (view.database != nullptr) totals.add_stored(*view.database, view.marks);
  totals.add_waiting(view.waiting);
  return totals.finish();
}

}  // namespace gpuwatt::store
