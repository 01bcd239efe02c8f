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

std::vector<Share> Accountant::add(const Gpu& gpu, const SampleRecord& record, const Snapshot& snapshot) {
  if (!record.energy_joules) return {};
  auto shares = shares_of(gpu, record.sample, snapshot);
  const auto per_kwh = prices_.per_kwh(record.time);
  const std::lock_guard lock(mutex_);
  for (const Share& share : shares) {
    EnergyCounter amount{.joules = *record.energy_joules * share.ratio, .last_used = record.time};
    if (per_kwh) {
      const double cost = amount.joules / kJoulesPerKilowattHour * *per_kwh;
      amount.cost = std::max(0.0, cost);
      amount.credit = std::max(0.0, -cost);
    }
    count(gpu.id, share.account, amount);
  }
  return shares;
}

std::vector<Share> Accountant::shares_of(const Gpu& gpu, const Sample& sample, const Snapshot& snapshot) const {
  const auto view = std::ranges::find_if(snapshot.gpus, [&](const GpuView& card) { return card.gpu->id == gpu.id; });
  const bool lists_processes =
      gpu.collector == CollectorKind::amdgpu || (gpu.collector == CollectorKind::nvml && !under_wsl_);
  const bool stale =
      snapshot.is_outdated || std::ranges::count(snapshot.problems, ProblemCode::collector_stalled, &Problem::code) > 0;
  if (view == snapshot.gpus.end() || !lists_processes || stale) return {Share{{GroupKind::unknown}}};

  std::vector<LiveJob> runs;
  if (std::ranges::any_of(view->processes, [](const Process& holder) { return holder.origin.launcher_pid != 0; })) {
    runs = jobs_.live();
    // A run's own processes are known on any card.
    std::erase_if(
        runs, [&](const LiveJob& run) { return run.reporter_pid == 0 && std::ranges::count(run.gpus, gpu.id) == 0; });
  }
  return share_out(view->processes, sample.busy_percent, runs);
}

void Accountant::count(const std::string& gpu, const Account& account, const EnergyCounter& amount) {
  const auto add_to = [&](EnergyCounters& counters, const CounterKey& key, const std::string& other_job) {
    const bool fits = counters.size() < kMaxCounters || !key.named || counters.contains(key);
    counters[fits ? key : CounterKey{gpu, "other", other_job}].add(amount);
  };
  const GroupKey user = account.group(Grouping::user);
  add_to(by_user_, {gpu, user.label(), "", user.kind == GroupKind::named}, "");
  if (account.job.empty()) return;
  if (by_job_.size() >= kMaxCounters) drop_ended_jobs(amount.last_used);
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

}  // namespace gpuwatt
