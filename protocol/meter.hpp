#pragma once

// The energy of recent windows of time. Times are seconds of the daemon's CLOCK_BOOTTIME, which is never set.

#include <string>
#include <vector>

#include "common/json_fields.hpp"
#include "protocol/fields.hpp"

namespace gpuwatt {

inline constexpr double kMaxClockSeconds = 1e10;

struct WindowRequest {
  double start_seconds = 0;
  double end_seconds = 0;
  bool fast = false;       ///< Has the cards' power read often for the next few seconds.
  std::vector<Json> gpus;  ///< Ids or indexes.

  GPUWATT_FIELDS(start_seconds, end_seconds, fast, gpus)
  GPUWATT_RULES({"start_seconds", -kMaxClockSeconds, kMaxClockSeconds, true},
                {"end_seconds", -kMaxClockSeconds, kMaxClockSeconds, true}, {.key = "gpus", .min = 1, .required = true})
};

struct MeterRequest {
  std::vector<WindowRequest> windows;

  GPUWATT_FIELDS(windows)
  GPUWATT_RULES({.key = "windows", .required = true})
};

/// Time that is neither metered nor resting is unknown.
struct EnergyTotals {
  double joules = 0;  ///< Of the metered time alone.
  double metered_seconds = 0;
  double coarse_seconds = 0;    ///< Of the metered time, that between readings far apart.
  double resting_seconds = 0;   ///< Idle or asleep, and so not read.
  double doubtful_seconds = 0;  ///< The whole of each idle spell that ended with the card found at work.

  GPUWATT_FIELDS(joules, metered_seconds, coarse_seconds, resting_seconds, doubtful_seconds)
};

struct WindowEnergy : EnergyTotals {
  std::string gpu;
  bool simulated = false;

  GPUWATT_FIELDS_AFTER(EnergyTotals, gpu, simulated)
};

struct MeteredWindow {
  double end_seconds = 0;  ///< Before the end that was asked for, while a card's next reading is still to come.
  std::vector<WindowEnergy> gpus;

  GPUWATT_FIELDS(end_seconds, gpus)
};

struct MeterReply {
  double clock_seconds = 0;
  std::vector<MeteredWindow> windows;

  GPUWATT_FIELDS(clock_seconds, windows)
};

}  // namespace gpuwatt
