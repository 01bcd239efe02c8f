#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/clock.hpp"
#include "common/files.hpp"
#include "common/result.hpp"
#include "protocol/gpu.hpp"
#include "protocol/wording/cards.hpp"

namespace gpuwatt {

struct Reading {
  GpuState state = GpuState::active;
  Sample sample;                  ///< Only what was read just now. An idle or sleeping card still gives its VRAM.
  std::optional<CapReading> cap;  ///< Empty if the card has no cap or it was left unread.
  Reason trouble;                 ///< Why the card is unresponsive or gone.
  std::optional<Result<ClockReading>> clock;  ///< Empty unless the card is in `clock_limits` and was read in full.
};

/// Whether a call may wake a sleeping card. Only a person's request may.
enum class Wake { no, yes };

/// One GPU. It is created, used and destroyed on one thread of its own, and any call may block for good.
class Device {
 public:
  virtual ~Device() = default;

  /// Never wakes the card, nor keeps an idle one from sleeping.
  virtual Reading read(Instant now) = 0;

  /// The power and the energy counter alone, for use between two calls of read(), and with the same care for sleep.
  /// Empty if they cannot be had.
  virtual std::optional<Reading> read_power(Instant /*now*/) { return std::nullopt; }

  /// Fails with Fault::unavailable if the card is resetting, gone, or asleep and not to be woken.
  virtual Result<CapReading> read_cap(Wake wake) = 0;

  /// Reads the live range, writes `watts` if it lies within it, and returns what reads back. Fails as read_cap does,
  /// or with Fault::out_of_range, Fault::not_supported or Fault::driver.
  virtual Result<CapReading> write_cap(int watts, Wake wake) = 0;

  /// Fails as read_cap does, or with Fault::not_supported if the card's clock files are not understood.
  virtual Result<ClockReading> read_clock(Wake /*wake*/) { return Error{Fault::not_supported, why::no_clock_lever()}; }

  /// Reads the clock settings, writes if they allow it, and returns what reads back. Fails as write_cap does, with
  /// Fault::unavailable if they have changed, or with Fault::conflict if another program manages them.
  virtual Result<ClockReading> write_clock(const ClockWrite& /*write*/, Wake wake) { return read_clock(wake); }
};

/// For a caller that reads a card once, and so cannot wait for a sample that brings the cap.
inline Reading read_with_cap(Device& device) {
  Reading reading = device.read(Instant::now());
  if (reading.cap || reading.state != GpuState::active) return reading;
  if (const auto cap = device.read_cap(Wake::no)) reading.cap = *cap;
  return reading;
}

/// A GPU that a collector can see now.
struct DetectedGpu {
  /// The same pointer for as long as nothing about the card changes.
  std::shared_ptr<const Gpu> gpu;
  /// An opaque token that changes when the Device must be opened again, as after a driver rebind.
  std::string binding;
  /// Called on the card's thread, and again after its Device has reported GpuState::gone. Never returns null.
  std::function<std::unique_ptr<Device>()> open;
  /// Set if the Device uses only descriptors that it opens itself. Its thread then gets a descriptor table of its own.
  bool private_descriptors = false;
  std::vector<Process> processes;
};

struct ScanResult {
  std::vector<DetectedGpu> gpus;
  std::string note;  ///< Why there is no GPU, or what is missing; empty if all is well.
};

/// Finds the GPUs of one driver or runtime.
class Collector {
 public:
  virtual ~Collector() = default;

  virtual std::string name() const = 0;

  /// Called about once a second on the collector's own thread, so it must be cheap while nothing changes. It neither
  /// wakes a card nor waits for one's firmware. The first call may block while a runtime starts.
  virtual ScanResult scan(Instant now) = 0;
};

struct CollectorOptions {
  std::string sysfs_root = "/sys";
  std::string proc_root = "/proc";
  std::string dev_root = "/dev";
  std::string pod_log_dir = "/var/log/pods";
  std::string config_file = "/etc/gpuwatt/gpuwatt.toml";  ///< Only for advice.
  std::string hip_library;                                ///< Empty: search the system's locations.
  Duration interval = 1s;
  bool read_only = false;    ///< Open nothing for writing.
  bool keep_awake = false;   ///< Sample idle cards at the full rate, although that keeps them from sleeping.
  bool nvidia_caps = false;  ///< Allow caps to be set through NVML.
  bool simulated = false;    ///< `sysfs_root` is the demo's tree.
  std::vector<std::string> clock_limits;  ///< The ids of the cards whose clocks may be limited, or "all".

  bool may_limit_clock(const std::string& id) const {
    return std::ranges::any_of(clock_limits, [&](const std::string& name) { return name == id || name == "all"; });
  }
};

/// Whether the GPUs are reached through Windows' driver.
inline bool under_wsl(const std::string& dev_root = "/dev") {
  return path_exists(dev_root + "/dxg");
}

}  // namespace gpuwatt
