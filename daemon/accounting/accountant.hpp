#pragma once

#include <map>
#include <mutex>

#include "daemon/accounting/price_book.hpp"
#include "daemon/accounting/shares.hpp"

namespace gpuwatt {

/// Energy since the daemon started, and what it cost. A counter may not fall, so negative costs are summed apart.
struct EnergyCounter {
  double joules = 0;
  std::optional<double> cost;  ///< Empty until some of the energy had a price.
  double credit = 0;
  WallTime last_used;

  void add(const EnergyCounter& other);
};

struct CounterKey {
  std::string gpu;
  std::string user;
  std::string job;
  bool named = false;  ///< Whether `user` is a person's name, and not such as "idle".

  auto operator<=>(const CounterKey&) const = default;  // NOLINT(modernize-use-nullptr): it misreads <=>.
};

using EnergyCounters = std::map<CounterKey, EnergyCounter>;

/// The sum of a card's SampleRecord::saving.
struct SavingCounter {
  EnergyCounter saved;  ///< Its `credit` is what the caps cost more.
  double extra_joules = 0;
  double lost_seconds = 0;
  double covered_joules = 0;
};

/// By card.
using SavingCounters = std::map<std::string, SavingCounter>;

/// Counts each sample's energy for /metrics. For any thread; it never waits long.
class Accountant {
 public:
  /// Further pairs of a card and a user, or of a card and a job, are counted as "other".
  static constexpr std::size_t kMaxCounters = 256;
  /// Long enough for any scraper to see a job's last value.
  static constexpr Duration kJobCounterLifetime = 10min;

  explicit Accountant(const PriceBook& prices) : prices_(prices) {}

  void add(const std::string& gpu, const SampleRecord& record, std::span<const Share> shares);

  /// Without names, all people on a card are one user, "(private)".
  EnergyCounters by_user(bool with_names) const;
  EnergyCounters by_job();
  SavingCounters savings() const;

 private:
  void count(const std::string& gpu, const Account& account, const EnergyCounter& amount);
  void drop_ended_jobs(WallTime now);

  const PriceBook& prices_;
  mutable std::mutex mutex_;
  EnergyCounters by_user_;
  EnergyCounters by_job_;
  SavingCounters savings_;
};

}  // namespace gpuwatt
