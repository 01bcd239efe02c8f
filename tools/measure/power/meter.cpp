#include "tools/measure/power/meter.hpp"

#include <algorithm>
#include <cmath>
#include <condition_variable>

#include "tools/measure/power/local_gpus.hpp"

namespace gpuwatt::measure {
namespace {

constexpr double kLocalIntervalSeconds = 0.5;
constexpr double kMeterJoinSeconds = 2;
constexpr auto kFirstPollTimeout = 30s;

std::optional<int> effective_cap_watts(const PowerCap& cap) {
  constexpr double kTolerance = 1.03;
  const auto& limit = cap.clock_limit;
  if (!limit || !cap.target_watts || cap.target_watts >= cap.watts) return cap.watts;
  const bool held = limit->mean_watts ? *limit->mean_watts <= *cap.target_watts * kTolerance : limit->settled;
  return held ? cap.target_watts : cap.watts;
}

PowerReading reading_of(const GpuStatus& gpu, double time) {
  const auto& celsius = gpu.sample.temperature_celsius;
  return {.time = time,
          .counter_joules = gpu.sample.energy_joules,
          .watts = gpu.sample.power_watts,
          .busy_percent = gpu.sample.busy_percent,
          .celsius = celsius[celsius[ThermalSensor::junction] ? ThermalSensor::junction : ThermalSensor::edge],
          .core_clock_mhz = gpu.sample.core_clock_mhz,
          .cap_watts = effective_cap_watts(gpu.power_cap),
          .clock_limit_moving = gpu.power_cap.clock_limit && !gpu.power_cap.clock_limit->settled,
          .cap_source = gpu.power_cap.source};
}

}  // namespace

struct PowerMeter::Shared {
  std::mutex mutex;
  std::condition_variable changed;
  bool polled = false;
  std::vector<GpuStatus> gpus;
  std::map<std::string, PowerLog> logs;
  std::map<std::string, std::pair<WallTime, double>> last_sample_times;  // On the daemon's clock, and on ours.
  PowerLogs watched;
  double watched_since = 0;
  std::optional<double> peak_watts;

  /// `poll` is empty if the daemon did not answer.
  void record(std::optional<std::vector<GpuStatus>> poll, double interval_seconds) {
    const std::lock_guard lock(mutex);
    if (poll) {
      gpus = *std::move(poll);
      for (const GpuStatus& gpu : gpus) log_sample(gpu, interval_seconds + 1);
      update_peak();
    } else {
      for (auto& [id, log] : logs) log.mark_gap();
    }
    polled = true;
    changed.notify_all();
  }

  void log_sample(const GpuStatus& gpu, double max_age_seconds) {
    PowerLog& log = logs[gpu.id];
    const auto sampled = gpu.sample.time;
    if (gpu.state == GpuState::idle || gpu.state == GpuState::asleep) {
      return log.add({.time = steady_seconds(), .resting = true});
    }
    if (!sampled || gpu.state != GpuState::active) return log.mark_gap();
    auto& last = last_sample_times[gpu.id];
    if (*sampled == last.first) return;
    // Samples keep the spacing that the daemon gave them, or a late reply would squeeze joules into too few seconds.
    double time = last.second + to_seconds(*sampled - last.first);
    // The age is bounded, because the daemon's clock may be another machine's, or may have been set.
    const double by_age =
        steady_seconds() - std::clamp(to_seconds(Instant::now().wall - *sampled), 0.0, max_age_seconds);
    if (std::abs(time - by_age) > max_age_seconds) {
      time = by_age;
      log.mark_gap();
    }
    last = {*sampled, time};
    log.add(reading_of(gpu, time));
  }

  void update_peak() {
    std::optional<double> watts;
    for (const PowerLog* log : watched) {
      const auto reading = log->latest();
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
        do {
          const auto list = client.gpus();
          shared->record(list ? std::optional(list->gpus) : std::nullopt, interval_seconds);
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
          shared->record(local.read(), kLocalIntervalSeconds);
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
  const std::lock_guard lock(shared_->mutex);
  return shared_->logs[id];
}

double PowerMeter::sampled_until(const PowerLogs& logs) const {
  const double now = steady_seconds();
  double until = now;
  for (const PowerLog* log : logs) {
    const auto reading = log->latest();
    if (reading && now - reading->time < 2 * interval_seconds_ + 2) until = std::min(until, reading->time);
  }
  return until;
}

void PowerMeter::watch_peak(const PowerLogs& logs) {
  const std::lock_guard lock(shared_->mutex);
  shared_->watched = logs;
  shared_->watched_since = steady_seconds();
}

std::optional<double> PowerMeter::peak_watts() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->peak_watts;
}

}  // namespace gpuwatt::measure
