#include "collectors/amdgpu/device.hpp"

#include "collectors/amdgpu/cap_files.hpp"
#include "collectors/amdgpu/clock_files.hpp"
#include "collectors/amdgpu/idle.hpp"
#include "collectors/amdgpu/runtime_pm.hpp"
#include "collectors/amdgpu/sensors.hpp"
#include "common/units.hpp"

namespace gpuwatt::amdgpu {
namespace {

constexpr double kIdleBelowPercent = 5;
constexpr std::int64_t kMinWorkGrowthBytes = 16 * kMebibyte;
/// The cap's limits are read when the cap changes, after any gap in sampling, around each write, and else this often.
constexpr int kSamplesPerLimitsRead = 3;
constexpr Duration kFirstBackOff = 2s;
constexpr Duration kMaxBackOff = 16s;

/// Everything that is kept open for a card.
struct OpenFiles {
  OpenFiles(const CardPaths& card, const std::string& hwmon_folder)
      : folders{FolderWatch(card.device_folder), FolderWatch(card.device_folder + "/power"), FolderWatch(hwmon_folder)},
        pm(card),
        memory(card, hwmon_folder),
        sensors(card, hwmon_folder),
        cap(card.pci.chip, hwmon_folder) {}

  bool outdated() const {
    return std::any_of(folders.begin(), folders.end(), [](const FolderWatch& folder) { return folder.changed(); });
  }

  std::array<FolderWatch, 3> folders;
  RuntimePm pm;
  MemoryFiles memory;
  Sensors sensors;
  CapFiles cap;
  std::optional<ClockFiles> clock;  ///< Only for a card in `clock_limits`.
};

/// What a full sample passes on to the next one. It is dropped if the card idles, sleeps or fails in between.
struct PreviousSample {
  Residency residency;
  std::optional<CapState> cap;
};

class AmdgpuDevice final : public Device {
 public:
  AmdgpuDevice(CardPaths card, const CollectorOptions& options, std::shared_ptr<SharedCardState> shared)
      : card_(std::move(card)),
        shared_(std::move(shared)),
        proc_root_(options.proc_root),
        may_limit_clock_(options.may_limit_clock(card_.pci.address)),
        read_only_(options.read_only),
        keep_awake_(options.keep_awake),
        limits_lifetime_(std::min<Duration>(options.interval, 1s) * (2 * kSamplesPerLimitsRead - 1) / 2) {}

  Reading read(Instant now) override {
    PreviousSample previous = std::exchange(previous_, {});
    const bool rescan = rescan_.due(now.uptime);
    if (rescan) rescan_.done(now.uptime);
    if ((rescan || !files_ || files_->outdated()) && !open_files()) return gone();

    ReadOutcome outcome;
    const Sample memory = files_->memory.read(outcome);
    const bool asleep = files_->pm.asleep(outcome);
    if (outcome.gone) return gone();
    if (vram_grew(memory) || shared_->has_rocm_process) governor_.saw_activity();
    if (asleep) return sleeping(memory);
    if (now.uptime < back_off_until_) return unresponsive(memory, why::firmware_silent());
    const bool may_sleep = governor_.looks_idle() && !keep_awake_;
    if (!governor_.should_read(now.uptime, may_sleep ? files_->pm.autosuspend_delay(now.uptime) : std::nullopt)) {
      return {.state = GpuState::idle, .sample = memory};
    }
    return read_in_full(now, memory, std::move(previous));
  }

  std::optional<Reading> read_power(Instant now) override {
    if (!files_ || back_off_ > 0s) return std::nullopt;
    if (asleep_now()) return Reading{.state = GpuState::asleep};
    if (governor_.paused()) return Reading{.state = GpuState::idle};
    governor_.saw_power_read(now.uptime);
    ReadOutcome outcome;
    const Sample sample = files_->sensors.read_power(outcome);
    return sample.power_watts ? std::optional(Reading{.sample = sample}) : std::nullopt;
  }

  Result<CapReading> read_cap(Wake wake) override { return access_cap(std::nullopt, wake); }

  Result<CapReading> write_cap(int watts, Wake wake) override {
    if (read_only_) return Error{Fault::read_only, why::writes_turned_off()};
    return access_cap(watts, wake);
  }

  Result<ClockReading> read_clock(Wake wake) override { return access_clock(nullptr, wake); }

  Result<ClockReading> write_clock(const ClockWrite& write, Wake wake) override {
    if (read_only_) return Error{Fault::read_only, why::writes_turned_off()};
    return access_clock(&write, wake);
  }

 private:
  /// Fails unless the folder still holds this very card.
  bool open_files() {
    files_.reset();
    limits_expire_ = Duration::min();
    if (parse_uevent(read_text(card_.device_folder + "/uevent")) != card_.pci) return false;
    files_.emplace(card_, find_hwmon_folder(card_.device_folder));
    const ClockLever lever = may_limit_clock_ ? find_clock_lever(card_) : ClockLever::none;
    if (lever != ClockLever::none) files_->clock.emplace(lever, sysfs_clock_io(card_.device_folder));
    return true;
  }

  bool vram_grew(const Sample& memory) {
    const auto before = std::exchange(vram_used_bytes_, memory.vram_used_bytes);
    return before && vram_used_bytes_ && *vram_used_bytes_ - *before >= kMinWorkGrowthBytes;
  }

  bool asleep_now() const {
    ReadOutcome outcome;
    return files_->pm.asleep(outcome);
  }

  Reading read_in_full(Instant now, const Sample& memory, PreviousSample previous) {
    Reading reading{.sample = memory};
    ReadOutcome outcome{.tolerates_timeout = true};
    files_->sensors.read_firmware(reading.sample, previous.residency, outcome);
    // One file that refuses while the others answer is only a missing value.
    if (outcome.refused && !outcome.answered)
      return asleep_now() ? sleeping(memory) : unresponsive(memory, why::card_resetting());
    outcome.refused = outcome.tolerates_timeout = false;
    if (now.uptime >= limits_expire_) {
      previous.cap.reset();
      limits_expire_ = now.uptime + limits_lifetime_;
    }
    if (files_->cap.exist()) previous.cap = read_cap_files(outcome, previous.cap);
    if (previous.cap) reading.cap = previous.cap->reading;
    if (files_->clock) reading.clock = files_->clock->read(outcome);
    if (outcome.refused) reading.clock.reset();
    if (outcome.gone) return gone();
    if (outcome.timed_out) {
      back_off_ = std::clamp(2 * back_off_, kFirstBackOff, kMaxBackOff);
      back_off_until_ = std::max(now.uptime, Instant::now().uptime) + back_off_;
      return unresponsive(memory, why::firmware_silent());
    }
    back_off_ = {};
    previous_ = std::move(previous);
    if (governor_.just_woke(now.uptime)) drop_false_load(reading);
    governor_.saw_sample(now.uptime, reading.sample.busy_percent.value_or(0) < kIdleBelowPercent);
    return reading;
  }

  void drop_false_load(Reading& reading) const {
    Sample& sample = reading.sample;
    if (shared_->has_rocm_process || !reading.cap || !load_is_implausible(sample, reading.cap->watts)) return;
    sample.busy_percent = sample.memory_busy_percent = std::nullopt;
    sample.core_clock_mhz = sample.memory_clock_mhz = std::nullopt;
  }

  Reading gone() {
    files_.reset();
    return {.state = GpuState::gone, .trouble = why::card_unbound()};
  }

  Reading sleeping(const Sample& memory) {
    governor_.saw_asleep();
    return {.state = GpuState::asleep, .sample = memory};
  }

  Reading unresponsive(const Sample& memory, const Reason& trouble) {
    governor_.saw_activity();
    return {.state = GpuState::unresponsive, .sample = memory, .trouble = trouble};
  }

  std::optional<CapState> read_cap_files(ReadOutcome& outcome, const std::optional<CapState>& recent = {}) {
    auto state = files_->cap.read(outcome, recent);
    if (outcome.refused || outcome.stopped()) return std::nullopt;
    shared_->set_cap_refusal(state.refusal);
    return state;
  }

  /// Runs `access` on files that were just opened, waking the card first if it sleeps and that is allowed.
  template <typename T>
  Result<T> while_awake(Wake wake, const std::function<Result<T>()>& access) {
    if (!files_) return Error{Fault::unavailable, why::card_unbound()};
    if (wake == Wake::no && back_off_ > 0s) return Error{Fault::unavailable, why::firmware_silent()};
    if (!asleep_now()) {
      auto result = access();
      // It may have fallen asleep just after its status was read.
      if (result || !asleep_now()) return result;
    }
    if (wake == Wake::no || read_only_) return Error{Fault::unavailable, why::card_asleep()};
    governor_.saw_asleep();
    WakeLock lock;
    if (const auto woken = lock.acquire(card_); !woken) return woken.error();
    return access();
  }

  static Error unavailable(const ReadOutcome& outcome) {
    if (outcome.gone) return {Fault::unavailable, why::card_unbound()};
    return {Fault::unavailable, outcome.timed_out ? why::firmware_silent() : why::card_resetting()};
  }

  /// Reads the cap, having written `watts` if there are any.
  Result<CapReading> access_cap(std::optional<int> watts, Wake wake) {
    if (open_files() && !files_->cap.exist()) return Error{Fault::not_supported, why::no_driver_cap()};
    return while_awake<CapReading>(wake, [&] { return access_awake_cap(watts); });
  }

  Result<CapReading> access_awake_cap(std::optional<int> watts) {
    governor_.saw_cap_access();
    ReadOutcome outcome;
    auto state = read_cap_files(outcome);
    if (state && watts) {
      const auto written = files_->cap.write(*watts, *state, outcome);
      if (!written && !outcome.refused && !outcome.gone) return written.error();
      state = written ? read_cap_files(outcome) : std::nullopt;
    }
    if (state) return state->reading;
    return unavailable(outcome);
  }

  /// Reads the clock settings, having made `write` if there is one.
  Result<ClockReading> access_clock(const ClockWrite* write, Wake wake) {
    if (open_files() && !files_->clock) return Error{Fault::not_supported, why::no_clock_lever()};
    return while_awake<ClockReading>(wake, [&] { return access_awake_clock(write); });
  }

  Result<ClockReading> access_awake_clock(const ClockWrite* write) {
    const auto rival = find_rival_program(proc_root_);
    governor_.saw_cap_access();
    ReadOutcome outcome;
    auto reading = files_->clock->read(outcome);
    if (reading) reading->rival = rival;
    if (reading && write != nullptr && !outcome.refused) {
      const auto written = files_->clock->write(*write, *reading, outcome);
      reading = written ? files_->clock->read(outcome) : written.error();
    }
    return outcome.refused || outcome.stopped() ? unavailable(outcome) : reading;
  }

  CardPaths card_;
  std::shared_ptr<SharedCardState> shared_;
  std::string proc_root_;
  bool may_limit_clock_;
  bool read_only_;
  bool keep_awake_;
  Duration limits_lifetime_;
  std::optional<OpenFiles> files_;
  RescanTimer rescan_;
  IdleGovernor governor_;
  PreviousSample previous_;
  Duration limits_expire_ = Duration::min();
  std::optional<std::int64_t> vram_used_bytes_;
  Duration back_off_{};
  Duration back_off_until_ = Duration::min();
};

}  // namespace

std::unique_ptr<Device> make_device(CardPaths card, const CollectorOptions& options,
                                    std::shared_ptr<SharedCardState> shared) {
  return std::make_unique<AmdgpuDevice>(std::move(card), options, std::move(shared));
}

}  // namespace gpuwatt::amdgpu
