#include "tools/measure/power/meter.hpp"

#include <algorithm>
#include <condition_variable>
#include <utility>

#include "tools/measure/power/local_gpus.hpp"

namespace gpuwatt::measure {
namespace {

constexpr double kLocalIntervalSeconds = 0.5;
constexpr double kMeterJoinSeconds = 2;
constexpr double kEnergyTimeoutSeconds = 12;
constexpr auto kFirstPollTimeout = 30s;

std::optional<int> effective_cap_watts(const PowerCap& cap) {
  constexpr double kTolerance = 1.03;
  const auto& limit = cap.clock_limit;
  if (!limit || !cap.target_watts || cap.target_watts >= cap.watts) return cap.watts;
  const bool held = limit->mean_watts ? *limit->mean_watts <= *cap.target_watts * kTolerance : limit->settled;
  return held ? cap.target_watts : cap.watts;
}

PowerReading reading_of(const GpuStatus& gpu, double time) {
  constexpr double kAtClockLimitRatio = 0.95;
  const auto& sample = gpu.sample;
  const auto& celsius = sample.temperature_celsius;
  const PowerCap& cap = gpu.power_cap;
  const auto& limit = cap.clock_limit;
  const bool under_floor = cap.takes_less && cap.target_watts && cap.target_watts < cap.min_watts;
  return {.time = time,
          .watts = sample.power_watts,
          .busy_percent = sample.busy_percent,
          .memory_busy_percent = sample.memory_busy_percent,
          .celsius = celsius[celsius[ThermalSensor::junction] ? ThermalSensor::junction : ThermalSensor::edge],
          .core_clock_mhz = sample.core_clock_mhz,
          .cap_watts = effective_cap_watts(cap),
          .target_watts = cap.target_watts,
          .cap_source = cap.source,
          .clock_limit_moving = under_floor && (limit ? !limit->settled : sample.power_watts > cap.target_watts),
          .at_fixed_clock_limit = !under_floor && limit && sample.core_clock_mhz >= kAtClockLimitRatio * limit->mhz,
          .too_hot = sample.throttled_by && sample.throttled_by->test(kThrottleThermal)};
}

}  // namespace

struct PowerMeter::Shared {
  std::mutex mutex;
  std::condition_variable changed;
  bool polled = false;
  std::vector<GpuStatus> gpus;
  std::map<std::string, PowerLog> logs;
  std::map<std::string, WallTime> last_sample_times;
  PowerLogs watched;
  double watched_since = 0;
  std::optional<double> peak_watts;

  std::optional<Client> client;
  std::mutex energy_mutex;          // Held through each call to /meter. Guards this group.
  MeterRequest request;             // A window for each watched card, from where its last one ended.
  double clock_offset_seconds = 0;  // From steady_seconds to the daemon's clock.

  PowerLog& log(const std::string& id) {
    const std::lock_guard lock(mutex);
    return logs[id];
  }

  /// Returns whether the daemon answered, or there is none.
  bool ask_for_energy(bool fast) {
    const std::lock_guard lock(energy_mutex);
    if (!client || request.windows.empty()) return true;
    for (WindowRequest& window : request.windows) window.fast = fast;
    const double asked = steady_seconds();
    const auto reply = client->post<MeterReply>("/meter", request);
    if (!reply || reply->windows.size() != request.windows.size()) return false;
    // The daemon read its clock, to the millisecond, during the call.
    const double clock = reply->clock_seconds;
    clock_offset_seconds = std::clamp(clock_offset_seconds, clock - steady_seconds(), clock + 0.001 - asked);
    for (std::size_t i = 0; i < request.windows.size(); ++i) {
      // After a reboot of its box, the daemon's clock is behind the window.
      const double end = request.windows[i].start_seconds = std::min(reply->windows[i].end_seconds, clock);
      for (const WindowEnergy& card : reply->windows[i].gpus)
        log(card.gpu).add_energy(end - clock_offset_seconds, card);
    }
    return true;
  }

  /// `poll` is empty if the daemon did not answer.
  void record(std::optional<std::vector<GpuStatus>> poll, double interval_seconds) {
    const std::lock_guard lock(mutex);
    if (poll) {
      gpus = *std::move(poll);
      for (const GpuStatus& gpu : gpus) log_sample(gpu, interval_seconds + 1);
      update_peak();
    }
    polled = true;
    changed.notify_all();
  }

  void log_sample(const GpuStatus& gpu, double max_age_seconds) {
    const auto sampled = gpu.sample.time;
    if (gpu.state == GpuState::idle || gpu.state == GpuState::asleep) {
      return logs[gpu.id].add({.time = steady_seconds(), .resting = true});
    }
    if (!sampled || gpu.state != GpuState::active || std::exchange(last_sample_times[gpu.id], *sampled) == *sampled)
      return;
    // The age is bounded, because the daemon's clock may be another machine's, or may have been set.
    const double age = std::clamp(to_seconds(Instant::now().wall - *sampled), 0.0, max_age_seconds);
    logs[gpu.id].add(reading_of(gpu, steady_seconds() - age));
  }

  void update_peak() {
    std::optional<double> watts;
    for (const PowerLog* card : watched) {
      const auto reading = card->latest();
      if (reading && reading->watts && reading->time >= watched_since) watts = watts.value_or(0) + *reading->watts;
    }
    peak_watts = std::max(peak_watts, watts);
  }

  void await_first_poll() {
    std::unique_lock lock(mutex);
    changed.wait_for(lock, kFirstPollTimeout, [&] { return polled; });
  }
};

PowerMeter::PowerMeter(const Client& client, double interval_seconds)
    : interval_seconds_(interval_seconds),
      shared_(std::make_shared<Shared>()),
      thread_(kMeterJoinSeconds, [client, interval_seconds, shared = shared_](const StopToken& stop) {
        shared->client = client;
        do {
          const auto list = client.gpus();
          shared->record(list ? std::optional(list->gpus) : std::nullopt, interval_seconds);
          shared->ask_for_energy(false);
        } while (stop.sleep(std::clamp(interval_seconds / 2, 0.05, 0.5)));
      }) {
  shared_->await_first_poll();
}

PowerMeter::PowerMeter(const std::string& sysfs_root)
    : interval_seconds_(kLocalIntervalSeconds),
      shared_(std::make_shared<Shared>()),
      thread_(kMeterJoinSeconds, [sysfs_root, shared = shared_](const StopToken& stop) {
        LocalGpus local(sysfs_root);
        do {
          const auto gpus = local.read();
          for (const GpuStatus& gpu : gpus) {
            const auto [time, used] = local.take_energy(gpu.id);
            shared->log(gpu.id).add_energy(time, used);
          }
          shared->record(gpus, kLocalIntervalSeconds);
        } while (stop.sleep(kLocalIntervalSeconds));
      }) {
  shared_->await_first_poll();
}

std::vector<GpuStatus> PowerMeter::gpus() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->gpus;
}

GpuStatus PowerMeter::gpu(const std::string& id) const {
  const std::lock_guard lock(shared_->mutex);
  const auto found = std::ranges::find(shared_->gpus, id, &GpuStatus::id);
  return found == shared_->gpus.end() ? GpuStatus() : *found;
}

const PowerLog& PowerMeter::log(const std::string& id) const {
  return shared_->log(id);
}

double PowerMeter::sampled_until(const PowerLogs& logs) const {
  const double now = steady_seconds();
  double until = now;
  for (const PowerLog* log : logs) {
    const auto reading = log->latest();
    for (const double time : {reading ? reading->time : now, log->metered_until().value_or(now)}) {
      if (now - time < 2 * interval_seconds_ + 2) until = std::min(until, time);
    }
  }
  return until;
}

PowerLogs PowerMeter::watch(const std::vector<std::string>& ids) {
  PowerLogs logs;
  {
    const std::scoped_lock lock(shared_->energy_mutex, shared_->mutex);
    for (const auto& id : ids) {
      logs.push_back(&shared_->logs[id]);
      shared_->request.windows.push_back({.end_seconds = kMaxClockSeconds, .gpus = {Json(id)}});
    }
    shared_->watched = logs;
  }
  shared_->ask_for_energy(true);
  return logs;
}

void PowerMeter::await_energy(double time) {
  const auto is_known = [&](const PowerLog* log) {
    return log->metered_until() >= time || log->latest().value_or(PowerReading()).resting;
  };
  while (shared_->ask_for_energy(true) && !std::ranges::all_of(shared_->watched, is_known) &&
         steady_seconds() < time + kEnergyTimeoutSeconds) {
    std::this_thread::sleep_for(10ms);
  }
}

void PowerMeter::reset_peak() {
  const std::lock_guard lock(shared_->mutex);
  shared_->watched_since = steady_seconds();
  shared_->peak_watts.reset();
}

std::optional<double> PowerMeter::peak_watts() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->peak_watts;
}

}  // namespace gpuwatt::measure
