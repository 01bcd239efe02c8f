#include "daemon/accounting/accountant.hpp"

#include <algorithm>

#include "common/units.hpp"

namespace gpuwatt {

void EnergyCounter::add(const EnergyCounter& other) {
  joules += other.joules;
  if (other.cost) cost = cost.value_or(0) + *other.cost;
  credit += other.credit;
  last_used = other.last_used;
}

void Accountant::add(const std::string& gpu, const SampleRecord& record, std::span<const Share> shares) {
  const auto per_kwh = prices_.per_kwh(record.time);
  const auto priced = [&](double joules) {
    EnergyCounter amount{.joules = joules, .last_used = record.time};
    if (per_kwh) {
      const double cost = joules / kJoulesPerKilowattHour * *per_kwh;
      amount.cost = std::max(0.0, cost);
      amount.credit = std::max(0.0, -cost);
    }
    return amount;
  };
  const double joules = record.energy_joules.value_or(0);
  const std::lock_guard lock(mutex_);
  if (by_job_.size() >= kMaxCounters) drop_ended_jobs(record.time);
  for (const Share& share : shares) count(gpu, share.account, priced(joules * share.ratio));
  if (!record.saving) return;
  SavingCounter& saving = savings_[gpu];
  EnergyCounter saved = priced(record.saving->joules);
  saving.extra_joules += std::max(-saved.joules, 0.0);
  saved.joules = std::max(saved.joules, 0.0);
  saving.saved.add(saved);
  saving.lost_seconds += std::max(record.saving->lost_seconds, 0.0);
  saving.covered_joules += joules;
}

void Accountant::count(const std::string& gpu, const Account& account, const EnergyCounter& amount) {
  const auto add_to = [&](EnergyCounters& counters, const CounterKey& key, const std::string& other_job) {
    const bool fits = counters.size() < kMaxCounters || !key.named || counters.contains(key);
    counters[fits ? key : CounterKey{gpu, "other", other_job}].add(amount);
  };
  const GroupKey user = account.group(Grouping::user);
  add_to(by_user_, {gpu, user.label(), "", user.kind == GroupKind::named}, "");
  if (account.job.empty()) return;
  add_to(by_job_, {gpu, user.label(), account.job, true}, "other");
}

void Accountant::drop_ended_jobs(WallTime now) {
  std::erase_if(by_job_, [&](const auto& entry) { return now - entry.second.last_used > kJobCounterLifetime; });
}

EnergyCounters Accountant::by_user(bool with_names) const {
  const std::lock_guard lock(mutex_);
  EnergyCounters shown;
  // Without `named`, a person who is called "idle" cannot make a second series with the same labels.
  for (const auto& [key, counter] : by_user_)
    shown[{key.gpu, key.named && !with_names ? "(private)" : key.user}].add(counter);
  return shown;
}

EnergyCounters Accountant::by_job() {
  const std::lock_guard lock(mutex_);
  drop_ended_jobs(Instant::now().wall);
  return by_job_;
}

SavingCounters Accountant::savings() const {
  const std::lock_guard lock(mutex_);
  return savings_;
}

}  // namespace gpuwatt
