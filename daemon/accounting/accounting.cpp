#include "daemon/accounting/accounting.hpp"

#include <spdlog/spdlog.h>

#include <future>
#include <utility>

#include "common/files.hpp"
#include "daemon/accounting/job_events.hpp"
#include "daemon/work/card_signals.hpp"
#include "protocol/parse.hpp"

namespace gpuwatt {
namespace {

constexpr Duration kSavePeriod = 1min;
constexpr mode_t kJobsFileMode = 0600;

/// What a daemon needs to go on following the jobs that ran when the last one stopped.
struct JobsFile {
  std::vector<work::Launch> launches;
  std::vector<Job> reported;

  GPUWATT_FIELDS(launches, reported)
};

/// Without it, the jobs that were running show as lost, and each is recorded anew.
JobsFile read_jobs_file(const std::string& path) {
  const auto text = read_file(path);
  auto file = parse_strictly<JobsFile>(text ? parse_json(*text) : text.error());
  if (file) return *std::move(file);
  if (file.error().fault != Fault::not_found) spdlog::warn("{} is passed over: {}", path, file.error().reason);
  return {};
}

work::CardHolders holders_of(const GpuView& view) {
  return {view.gpu.get(), view.state != GpuState::unresponsive && view.state != GpuState::gone,
          !view.working && view.sample.busy_percent >= work::kFullLoadPercent, view.processes};
}

}  // namespace

Accounting::Accounting(History& history, Controller& controller, PriceBook& its_prices,
                       const AccountingSettings& settings)
    : prices(its_prices),
      jobs(history, controller),
      accountant(prices),
      curves(settings.state_dir + "/curves.json"),
      meter(std::make_shared<WindowMeter>(settings.interval)),
      history_(history),
      controller_(controller),
      path_(settings.state_dir + "/jobs.json"),
      interval_(settings.interval),
      watch_({}) {
  JobsFile file = read_jobs_file(path_);
  saved_text_ = dump_json(encode(file));
  for (const work::Launch& launch : file.launches) {
    if (launch.is_job) jobs.observe(launch.key, launch.job);
  }
  watch_ = work::JobWatch({}, std::move(file.launches));
  reconfigure(settings);
  for (const Job& job : file.reported) saver_.post([this, job] { jobs.restore(job); });
}

Accounting::~Accounting() {
  wait_for_saves();
}

void Accounting::reconfigure(const AccountingSettings& settings) {
  jobs.set_long_job(settings.long_job);
  const std::lock_guard lock(mutex_);
  watch_.set_timing({settings.long_job, settings.idle_after, interval_});
}

std::optional<Saving> Accounting::saving_of(const Gpu& gpu, const SampleRecord& record, const work::CardWork& work) {
  const Process* worker = work.workers().process;
  const auto cap_watts = record.clock_target_watts ? record.clock_target_watts : record.cap_watts;
  // No curve says what a fixed clock limit costs.
  const bool fixed_clock = record.clock_limit_mhz && !record.clock_target_watts;
  if (worker == nullptr || !cap_watts || !record.own_watts || !record.sample.power_watts || fixed_clock)
    return std::nullopt;
  const auto* estimator = savings_.estimator_for(*curves.curves(), gpu, worker->program());
  const auto rates =
      estimator != nullptr ? estimator->rates(*cap_watts, *record.own_watts, *record.sample.power_watts) : std::nullopt;
  if (!rates) return std::nullopt;
  return Saving{rates->saved_joules * *record.energy_joules, rates->lost_seconds * *record.energy_joules};
}

void Accounting::on_sample(const std::shared_ptr<const Gpu>& gpu, SampleRecord record, const work::CardWork& work) {
  if (!record.energy_joules) return history_.append(gpu, record);
  record.saving = saving_of(*gpu, record, work);
  const work::Split split = work.split();
  const auto shares = share_out(split, gpu->id, jobs.runs());
  accountant.add(gpu->id, record, shares);
  history_.append(gpu, record, shares);
  const std::lock_guard lock(mutex_);
  watch_.take_energy(split, *record.energy_joules);
}

void Accounting::on_round(const Snapshot& snapshot) {
  if (snapshot.is_outdated) return;
  const Instant now = Instant::now();
  std::vector<work::CardHolders> cards;
  cards.reserve(snapshot.gpus.size());
  for (const GpuView& view : snapshot.gpus) cards.push_back(holders_of(view));
  const auto runs = jobs.runs();
  const auto is_reported = [&](const Process& holder, const Gpu& gpu) {
    return run_of(holder, gpu.id, runs) != nullptr;
  };

  bool changed = jobs.find_lost(now);
  const std::lock_guard lock(mutex_);
  for (auto& [type, launch] : watch_.step(cards, is_reported, now)) {
    changed = true;
    launch.job.id = jobs.observe(launch.key, launch.job);
    // A start is announced once the job has its id.
    if (type != EventType::job_started) controller_.announce(job_event(type, launch.job, now.wall));
  }
  watch_.for_each([&](const work::Launch& launch) {
    if (launch.is_job) jobs.observe(launch.key, launch.job);
  });
  const std::uint64_t generation = jobs.generation();
  changed |= std::exchange(saved_generation_, generation) != generation;
  if (!changed && now.uptime - saved_at_ < kSavePeriod) return;
  saved_at_ = now.uptime;
  if (!save_waits_.exchange(true)) saver_.post([this] { save(false); });
}

void Accounting::save(bool stopping) {
  save_waits_ = false;
  jobs.save();
  JobsFile file{.reported = jobs.unfinished()};
  std::unique_lock lock(mutex_);
  watch_.for_each([&](const work::Launch& launch) {
    // A server's bursts are no reason to write to the disk all day.
    if (launch.is_job || (stopping && launch.worked_seconds > 0))
      file.launches.emplace_back(launch).job.id = jobs.observed_id(launch.key);
  });
  lock.unlock();
  std::string text = dump_json(encode(file));
  // The history reports a disk that cannot be written.
  if (text != saved_text_ && replace_file(path_, text, kJobsFileMode)) saved_text_ = std::move(text);
}

void Accounting::close() {
  curves.close();
  saver_.post([this] { save(true); });
  wait_for_saves();
}

void Accounting::wait_for_saves() {
  const auto done = std::make_shared<std::promise<void>>();
  saver_.post([done] { done->set_value(); });
  done->get_future().wait();
}

}  // namespace gpuwatt
