#pragma once

#include <variant>

#include "collectors/device.hpp"

namespace gpuwatt {

/// A card's setpoints, in the order in which they are written: on older drivers a cap's write can drop the clock's.
enum class Lever { cap, clock };
inline constexpr std::array kLevers{Lever::cap, Lever::clock};

/// One call on a Device. A card has at most one under way.
struct DeviceCall {
  enum class Kind { sample, read, write };

  Kind kind = Kind::sample;
  Lever lever = Lever::cap;
  Wake wake = Wake::no;
  int watts = 0;
  ClockWrite clock;
};

struct CallResult {
  Instant finished;
  std::variant<Reading, Result<CapReading>, Result<ClockReading>> value;
};

inline CallResult perform(const DeviceCall& call, Device& device) {
  CallResult result;
  const bool writes = call.kind == DeviceCall::Kind::write;
  if (call.kind == DeviceCall::Kind::sample) {
    result.value = device.read(Instant::now());
  } else if (call.lever == Lever::cap) {
    result.value = writes ? device.write_cap(call.watts, call.wake) : device.read_cap(call.wake);
  } else {
    result.value = writes ? device.write_clock(call.clock, call.wake) : device.read_clock(call.wake);
  }
  result.finished = Instant::now();
  return result;
}

}  // namespace gpuwatt
