#pragma once

// Limits on the core clock, which take a card under the lowest cap that its driver allows. They are experimental.

#include <array>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <string>
#include <vector>

#include "common/clock.hpp"
#include "protocol/fields.hpp"

namespace gpuwatt {

/// How a card's clock can be limited.
enum class ClockLever {
  none,
  overdrive,   ///< Any ceiling, in the overdrive table. Only this one can follow a wattage.
  game_clock,  ///< One step, by the level mask under the performance level "manual".
  integrated,  ///< Any ceiling, in the table under "manual". The power includes the CPU, so it is never followed.
};

/// What is known without asking the card's firmware.
struct ClockSupport {
  ClockLever lever = ClockLever::none;
  bool allowed = false;  ///< The owner has named the card in `clock_limits`.
  Reason advice;         ///< What the lever can reach, and how to get it; empty where there is nothing to get.

  bool usable() const { return allowed && lever != ClockLever::none; }
  bool takes_watts() const { return usable() && lever != ClockLever::integrated; }
  bool operator==(const ClockSupport&) const = default;
};

/// The "limit" of a card whose lever needs the level "manual", while it is not at that level.
inline constexpr int kNoClockLimit = std::numeric_limits<int>::max();

struct ClockReading {
  ClockLever lever = ClockLever::none;
  int limit_mhz = kNoClockLimit;  ///< As the driver shows it, which need not be what the firmware does.
  int lowest_mhz = 0;
  int highest_mhz = 0;
  std::vector<int> other_mhz;  ///< The rest of the table, whose stock values are not known.
  std::string tuning;          ///< A setting that gpuwatt never makes and a write could undo; empty if there is none.
  std::string rival;           ///< Names a running program that writes to the same files. Samples do not look for one.
};

/// A write goes through only while the card still reads `expected_mhz`.
struct ClockWrite {
  int mhz = 0;
  int expected_mhz = 0;
  int found_mhz = 0;    ///< Before gpuwatt's first write. It is never passed, and writing it releases the card.
  bool resend = false;  ///< Make it reach the firmware, even if the driver believes that it is there already.

  bool releases() const { return mhz == found_mhz; }
};

/// What gpuwatt found on a card and may have left there. It is saved before each write, so that after a crash its own
/// limit can be told from somebody else's.
struct ClockClaim {
  int found_mhz = 0;
  int mhz = 0;           ///< Of the latest write.
  int previous_mhz = 0;  ///< What that write replaces.

  /// A write may pass through a neighbouring value, since the driver sends nothing for an unchanged table.
  bool explains(int read_mhz) const {
    const auto near = [&](int value) { return std::abs(read_mhz - value) <= 1; };
    return near(found_mhz) || near(mhz) || near(previous_mhz);
  }
  bool operator==(const ClockClaim&) const = default;
  GPUWATT_FIELDS(found_mhz, mhz, previous_mhz)
  GPUWATT_RULES({"found_mhz", 1, {}, true}, {"mhz", 1, {}, true}, {"previous_mhz", 1, {}, true})
};

GPUWATT_ENUM(ClockMethod, overdrive, game_clock);

/// The limit that gpuwatt has on a card, or is about to put there.
struct ClockLimit {
  int mhz = 0;
  ClockMethod method = ClockMethod::overdrive;
  bool holding = false;              ///< The measured clock obeys it, and the measured power is within any target.
  bool settled = false;              ///< It is not about to move.
  std::optional<double> mean_watts;  ///< Of the last ten seconds under load.
  std::optional<WallTime> expires;   ///< Of a temporary limit.
  bool experimental = true;

  GPUWATT_FIELDS(mhz, method, holding, settled, mean_watts, expires, experimental)
};

/// The resource /gpus/{gpu}/clock-limit.
struct ClockStatus {
  std::optional<int> mhz;  ///< This and the next two are as in ClockLimit, or empty and false without one.
  std::optional<ClockMethod> method;
  bool holding = false;
  bool settable = false;
  std::optional<int> min_mhz;
  std::optional<int> max_mhz;
  std::optional<int> manual_mhz;
  std::optional<int> temporary_mhz;
  std::optional<WallTime> expires;
  Reason reason;  ///< Why the limit is what it is, or why none can be set.
  Reason warning;
  bool experimental = true;

  static void fields(auto& self, auto& field) {
    GPUWATT_VISIT_FIELDS(mhz, method, holding, settable, min_mhz, max_mhz, manual_mhz, temporary_mhz, expires,
                         experimental)
    field(ReasonKeys{"reason"}, self.reason);
    field(kWarningKeys, self.warning);
  }
};

struct ClockRequest {
  std::int64_t mhz = 0;
  Omittable<Duration> span;  ///< Makes it temporary.

  static void fields(auto& self, auto& field) {
    GPUWATT_VISIT_FIELDS(mhz)
    field("for", self.span);
  }
  GPUWATT_RULES({"mhz", 1, 100'000, true})
};

}  // namespace gpuwatt
