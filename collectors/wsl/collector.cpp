#include "collectors/wsl/collector.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "collectors/hip/hip_runtime.hpp"
#include "collectors/isolated/supervisor.hpp"
#include "collectors/processes.hpp"
#include "collectors/wsl/holders.hpp"
#include "collectors/wsl/join.hpp"
#include "collectors/wsl/runtimes.hpp"
#include "protocol/sensors.hpp"

namespace gpuwatt {
namespace wsl {
namespace {

using isolated::RuntimeState;
using isolated::Supervisor;

/// The first scan waits this long for all the libraries to start. A slower one is added by a later scan.
constexpr Duration kFirstScanTimeout = 5s;
constexpr Duration kReadTimeout = 1s;
/// One report covers all GPUs, and their threads ask at about the same moment.
constexpr Duration kReportReuse = 40ms;

/// Libraries that cost something to keep loaded, each with the sensor for which it is kept where no other gives it.
/// HIP may spin, and both turn the card's power saving off.
constexpr std::pair<Source, const Sensor*> kLastResorts[] = {{kHip, &sensor_named("vram_used_bytes")},
                                                             {kRocdxg, &sensor_named("power_watts")}};

using Supervisors = PerSource<std::shared_ptr<Supervisor>>;
using States = PerSource<RuntimeState>;

bool gives_watts(Source source) {
  return source == kAmdsmi || source == kRocdxg;
}

std::vector<JoinedGpu> join_states(const States& states) {
  PerSource<std::vector<ReportedGpu>> lists;
  for (const auto source : kSources) lists[source] = states[source].report.gpus;
  return join(lists);
}

MergedSample live_sample(const JoinedGpu& gpu, const States& states) {
  PerSource<Sample> samples;
  for (const auto source : kSources) {
    const auto position = gpu.position[source];
    if (position && states[source].up) samples[source] = states[source].report.gpus[*position].sample;
  }
  return merge(samples);
}

bool others_give(const Sensor& sensor, Source source, const std::vector<JoinedGpu>& gpus, States states) {
  states[source].up = false;
  const auto is_given = [&](const JoinedGpu& gpu) { return sensor.get(live_sample(gpu, states).sample).has_value(); };
  const auto is_covered = [&](const JoinedGpu& gpu) {
    return is_given(gpu) || (states[source].settled && !gpu.position[source]);
  };
  return !gpus.empty() && std::ranges::all_of(gpus, is_covered);
}

/// For a GPU that gives no watts. A library that works, and does not list this GPU, will not give any.
Reason advice_for_watts(const JoinedGpu& gpu, const States& states) {
  if (!states[kAmdsmi].settled || !states[kRocdxg].settled) return {};
  if (gpu.position[kAmdsmi]) return why::watts_need_driver(kAmdsmiPackage);
  return states[kAmdsmi].up ? Reason() : why::watts_need_package(kAmdsmiPackage);
}

void add_sentence(std::string& text, const std::string& sentence) {
  text.append(text.empty() ? "" : " ").append(sentence);
}

class WslDevice : public Device {
 public:
  WslDevice(std::string id, Supervisors supervisors, Reason cap_refusal)
      : id_(std::move(id)), supervisors_(std::move(supervisors)), cap_refusal_(std::move(cap_refusal)) {}

  Reading read(Instant /*now*/) override {
    const auto states = fresh_states();
    const auto gpus = join_states(states);
    const auto gpu = std::ranges::find(gpus, id_, &JoinedGpu::id);
    if (gpu == gpus.end()) return {.state = GpuState::gone, .trouble = why::card_unlisted()};

    const auto listed_by_live_source = [&](Source source) { return gpu->position[source] && states[source].up; };
    if (std::ranges::any_of(kSources, listed_by_live_source)) return {.sample = live_sample(*gpu, states).sample};
    std::vector<Reason> failures;
    for (const auto source : kSources) {
      if (!gpu->position[source]) continue;
      const auto& trouble = states[source].trouble;
      failures.push_back(why::library_failed(supervisors_[source]->runtime().library,
                                             trouble.empty() ? "it does not answer" : trouble));
    }
    return {.state = GpuState::unresponsive, .trouble = why::libraries_failed(failures)};
  }

  /// Only the libraries that give watts are asked: asking libdxcore would shorten the span of its average load.
  std::optional<Reading> read_power(Instant /*now*/) override {
    const auto states = fresh_states(true);
    const auto gpus = join_states(states);
    const auto gpu = std::ranges::find(gpus, id_, &JoinedGpu::id);
    const Sample sample = gpu == gpus.end() ? Sample() : live_sample(*gpu, states).sample;
    return sample.power_watts ? std::optional(Reading{.sample = sample}) : std::nullopt;
  }

  Result<CapReading> read_cap(Wake /*wake*/) override { return Error{Fault::not_supported, cap_refusal_}; }
  Result<CapReading> write_cap(int /*watts*/, Wake wake) override { return read_cap(wake); }

 private:
  /// A source that did not answer just now counts as down.
  States fresh_states(bool only_power = false) {
    const auto asked = [&](Source source) { return supervisors_[source] && (!only_power || gives_watts(source)); };
    const auto since = std::chrono::steady_clock::now() - kReportReuse;
    for (const auto source : kSources) {
      if (asked(source)) supervisors_[source]->request_report(since);
    }
    States states;
    for (const auto source : kSources) {
      if (!supervisors_[source]) continue;
      auto fresh = asked(source) ? supervisors_[source]->await_report(since, kReadTimeout) : std::nullopt;
      states[source] = fresh ? std::move(*fresh) : supervisors_[source]->state();
      states[source].up = fresh.has_value();
    }
    return states;
  }

  const std::string id_;
  const Supervisors supervisors_;
  const Reason cap_refusal_;
};

class WslCollector : public Collector {
 public:
  WslCollector(CollectorOptions options, bool hip, bool wsl) : options_(std::move(options)), hip_(hip), wsl_(wsl) {}

  std::string name() const override { return wsl_ ? (hip_ ? "hip+wsl" : "wsl") : "hip"; }

  ScanResult scan(Instant now) override {
    if (!supervisors_[kHip] && !supervisors_[kDxcore]) start();
    States states;
    for (const auto source : kSources) {
      if (supervisors_[source]) states[source] = supervisors_[source]->state();
    }
    // Until libdxcore has reported, a GPU could get an id that it would not keep.
    const bool ids_final = !wsl_ || states[kDxcore].settled;
    const auto gpus = ids_final ? join_states(states) : std::vector<JoinedGpu>{};

    for (const auto& [source, sensor] : kLastResorts) {
      if (supervisors_[source]) supervisors_[source]->set_needed(!others_give(*sensor, source, gpus, states));
    }

    ScanResult scan{.note = note(states, gpus)};
    const auto processes = under_wsl_ ? find_holders(gpus, states, now.uptime) : std::vector<Process>();
    const bool has_discrete = std::ranges::any_of(gpus, [](const JoinedGpu& gpu) { return !gpu.facts.integrated; });
    for (const auto& gpu : gpus) {
      auto description = describe(gpu, states);
      auto& known = described_[gpu.id];
      if (!known || *known != description) known = std::make_shared<Gpu>(std::move(description));
      scan.gpus.push_back({.gpu = known, .open = [id = gpu.id, supervisors = supervisors_, refusal = cap_refusal_] {
                             return std::make_unique<WslDevice>(id, supervisors, refusal);
                           }});
      if (!gpu.facts.integrated || !has_discrete) scan.gpus.back().processes = processes;
    }
    return scan;
  }

 private:
  void start() {
    under_wsl_ = wsl_ || under_wsl(options_.dev_root);
    cap_refusal_ = under_wsl_ ? why::cap_set_in_windows("in AMD Software: Adrenalin Edition (Performance, Tuning)")
                              : why::cap_needs_amdgpu();
    if (hip_) supervisors_[kHip] = std::make_shared<Supervisor>(kHipRuntime, options_);
    if (wsl_) supervisors_[kDxcore] = std::make_shared<Supervisor>(kDxcoreRuntime, options_);
    if (wsl_) supervisors_[kAmdsmi] = std::make_shared<Supervisor>(kAmdsmiRuntime, options_);
    if (wsl_) supervisors_[kRocdxg] = std::make_shared<Supervisor>(kRocdxgRuntime, options_);
    const auto deadline = std::chrono::steady_clock::now() + kFirstScanTimeout;
    for (const auto& supervisor : supervisors_) {
      if (supervisor) supervisor->await_settled(deadline);
    }
  }

  std::vector<Process> find_holders(const std::vector<JoinedGpu>& gpus, const States& states, Duration uptime) {
    std::vector<Process> processes;
    if (gpus.empty()) return processes;
    std::int64_t used_bytes = 0;
    for (const JoinedGpu& gpu : gpus) used_bytes += live_sample(gpu, states).sample.vram_used_bytes.value_or(0);
    names_.start_scan(uptime);
    for (const int pid : holders_.pids(uptime, used_bytes))
      processes.emplace_back(names_.describe(pid)).computes = true;
    return processes;
  }

  Gpu describe(const JoinedGpu& joined, const States& states) const {
    const auto& facts = joined.facts;
    Gpu gpu{.id = joined.id,
            .model = facts.model,
            .name = facts.name.empty() ? "AMD GPU " + facts.model : facts.name,
            .vendor = Vendor::amd,
            .collector = joined.position[kHip] ? CollectorKind::hip : CollectorKind::wsl,
            .integrated = facts.integrated,
            .pci_address = facts.pci_address,
            .uuid = facts.uuid,
            .architecture = facts.architecture,
            .driver_version = facts.driver_version.empty() ? states[kHip].report.version : facts.driver_version,
            .compute_units = facts.compute_units,
            .cap_refusal = cap_refusal_,
            .unseen = under_wsl_ ? why::windows_programs_unseen() : why::hip_lists_no_programs()};
    if (joined.position[kHip]) gpu.runtime_index = static_cast<int>(*joined.position[kHip]);

    const auto [sample, sources] = live_sample(joined, states);
    for (const auto& [sensor, source] : sources) gpu.sources.emplace(sensor, supervisors_[source]->runtime().library);
    for (const auto sensor : kThermalSensors) gpu.has_sensor[sensor] = sample.temperature_celsius[sensor].has_value();
    if (!sample.power_watts) gpu.power_advice = advice_for_watts(joined, states);
    return gpu;
  }

  std::string note(const States& states, const std::vector<JoinedGpu>& gpus) const {
    std::string text;
    const bool has_watts = states[kAmdsmi].up || states[kRocdxg].up;
    for (const auto source : {kHip, kDxcore, kAmdsmi, kRocdxg}) {
      if (!supervisors_[source] || (gives_watts(source) && has_watts && !states[source].up)) continue;
      const auto& runtime = supervisors_[source]->runtime();
      const auto& state = states[source];
      const auto placed =
          std::ranges::count_if(gpus, [&](const auto& gpu) { return gpu.position[source].has_value(); });
      if (!state.up) {
        add_sentence(text, fmt::format("{} ({}): {}.", runtime.library, runtime.provides,
                                       state.settled ? state.trouble : "it is still starting"));
      } else if (state.spins) {
        add_sentence(text, fmt::format("{} keeps the CPU busy while it is loaded, so it is read only now and then.",
                                       runtime.library));
      } else if (!state.report.missing_optional.empty()) {
        add_sentence(text, fmt::format("{} lacks {}.", state.report.library, state.report.missing_optional));
      } else if (placed < std::ssize(state.report.gpus)) {
        add_sentence(text, fmt::format("{} lists an adapter that could not be identified.", runtime.library));
      }
    }
    if (under_wsl_ && states[kHip].up && !others_give(sensor_named("vram_used_bytes"), kHip, gpus, states)) {
      add_sentence(text, "VRAM in use comes from HIP, which may leave out other processes.");
    }
    if (gpus.empty()) add_sentence(text, "`gpuwatt doctor` says what to do.");
    return text;
  }

  const CollectorOptions options_;
  const bool hip_;
  const bool wsl_;
  bool under_wsl_ = false;
  Reason cap_refusal_;
  Supervisors supervisors_;
  DxgHolders holders_{options_};
  ProcessNames names_{options_};
  std::map<std::string, std::shared_ptr<const Gpu>> described_;
};

}  // namespace
}  // namespace wsl

std::shared_ptr<Collector> make_wsl_collector(const CollectorOptions& options, bool hip, bool wsl) {
  return std::make_shared<wsl::WslCollector>(options, hip, wsl);
}

}  // namespace gpuwatt
