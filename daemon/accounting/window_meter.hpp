#pragma once

#include <map>
#include <mutex>
#include <string>

#include "collectors/energy_trace.hpp"
#include "daemon/control/controller.hpp"

namespace gpuwatt {

/// The energy of any recent window. It keeps nothing for a caller and stores nothing, so callers cannot use it up.
class WindowMeter {
 public:
  explicit WindowMeter(Duration interval) : interval_(interval) {}

  /// For each card's thread.
  void add(const Gpu& gpu, Duration uptime, const Reading& reading);

  MeteredWindow measure(const std::vector<const GpuView*>& cards, const WindowRequest& window, Duration now) const;
  /// For one thread. However often it is called, the control thread hears of each card once a second.
  void read_fast(const GpuView& card, Controller& controller, Duration now);

 private:
  Duration interval_;
  mutable std::mutex mutex_;
  std::map<std::string, EnergyTrace> traces_;
  std::map<std::size_t, Duration> next_renewal_;
};

}  // namespace gpuwatt
