#pragma once

#include <atomic>
#include <future>
#include <mutex>

#include "daemon/accounting/price_request.hpp"
#include "daemon/history/history.hpp"

namespace gpuwatt {

/// Fourteen years of quarter hours.
inline constexpr std::size_t kMaxDatedPrices = 500'000;
inline constexpr std::size_t kMaxRateChanges = 10'000;

/// Keeps the prices in memory, in the history, and in a copy beside it. The history's dated prices count unless it has
/// never held a price. Changes of rate are only ever added, so all three are merged.
class PriceBook {
 public:
  /// Waits for the disk.
  explicit PriceBook(History& history);

  // These two belong to one thread, and do not wait.

  /// What differs from the last configuration, of this run or an earlier one, holds from now on. Gives the event for
  /// it.
  std::optional<Event> configure(const std::vector<Tariff>& tariffs, std::optional<double> per_kwh,
                                 const cctz::time_zone& zone);
  /// Starts to save what is not saved, and to read a history that has been opened anew.
  void load();

  // The rest is for any thread. These two wait for the disk.

  /// Saved on return. Gives whether anything changed.
  Result<bool> change(const PriceRequest& request, const std::string& actor);
  /// Fails while in_doubt().
  Result<std::shared_ptr<const Prices>> certain_prices();

  std::shared_ptr<const Prices> prices() const;
  /// Whether there may be stored prices that could not be read.
  bool in_doubt() const { return in_doubt_; }
  /// Cheap for a time near the last one.
  std::optional<double> per_kwh(WallTime time) const;

 private:
  // These need disk_mutex_.
  Status save(const std::vector<PriceSpan>& spans = {}, std::optional<RateChange> change = {});
  void adopt(StoredPrices stored);
  void write_copy();

  // These need mutex_.
  void add_to(RateLog& log, const RateChange& change);
  void replay(std::shared_ptr<const std::vector<PriceSpan>> dated);

  History& history_;
  const std::string copy_path_;
  std::atomic<bool> in_doubt_ = false;
  std::atomic<bool> unsaved_ = false;
  std::atomic<int> history_opened_ = 0;

  std::mutex disk_mutex_;
  std::weak_ptr<const Prices> copied_;

  mutable std::mutex mutex_;
  RateLog rate_log_;
  WallTime last_made_;
  std::shared_ptr<const Prices> prices_ = std::make_shared<Prices>();
  mutable PriceStep last_step_;

  std::future<void> saving_;  // Last, so that it ends first.
};

}  // namespace gpuwatt
