#pragma once

// What a cap costs a program, and how the tune policy is getting on.

#include <vector>

#include "common/clock.hpp"
#include "protocol/fields.hpp"

namespace gpuwatt {

/// What a speed is taken from, best first.
GPUWATT_ENUM(SpeedSignal, steps, memory, clock);
GPUWATT_ENUM(CurveSource, policy, run, sweep, verify);
GPUWATT_ENUM(TuningPhase, waiting, searching, holding);

/// One measurement at one cap. The card's figures are means over the time in which it worked.
struct CurvePoint {
  int cap_watts = 0;
  double speed = 0;   ///< In any one unit.
  double spread = 0;  ///< The relative standard error of `speed`.
  std::optional<double> power_watts;
  std::optional<double> memory_busy_percent;
  std::optional<double> core_clock_mhz;

  bool operator==(const CurvePoint&) const = default;
  GPUWATT_FIELDS(cap_watts, speed, spread, power_watts, memory_busy_percent, core_clock_mhz)
  GPUWATT_RULES({"cap_watts", 1, 50'000, true}, {"speed", 1e-15, 1e30, true}, {"spread", 0, 100},
                {"power_watts", 0, 50'000}, {"memory_busy_percent", 0, 100}, {"core_clock_mhz", 0, 100'000})
};

/// Measurements of counted work, as a command reports them.
struct CurveRequest {
  std::string gpu;
  OptionalText program;  ///< As Process::program() gives it. Empty for the load generator, which only checks the card.
  CurveSource source = CurveSource::sweep;
  std::vector<CurvePoint> points;

  GPUWATT_FIELDS(gpu, program, source, points)
  GPUWATT_RULES({.key = "gpu", .required = true, .typed = true}, {"points", 2, 64, true})
};

/// What has been learned of one program on one model of card.
struct Curve {
  std::int64_t id = 0;
  std::string model;  ///< As in Gpu, or the card's name where it has none.
  std::string gpu;    ///< The card that it was measured on.
  std::string gpu_name;
  OptionalText program;
  bool simulated = false;
  CurveSource source = CurveSource::policy;
  SpeedSignal signal = SpeedSignal::steps;
  WallTime time;
  std::vector<CurvePoint> points;  ///< In the order measured. A speed of 1 is that at the highest cap.

  bool operator==(const Curve&) const = default;
  GPUWATT_FIELDS(id, model, gpu, gpu_name, program, simulated, source, signal, time, points)
};

/// Whether memory activity followed counted work on a model of card.
struct MemoryCheck {
  std::string model;
  bool follows = false;
  WallTime time;

  bool operator==(const MemoryCheck&) const = default;
  GPUWATT_FIELDS(model, follows, time)
};

struct CurveList {
  std::vector<Curve> curves;
  std::vector<MemoryCheck> memory_checks;

  GPUWATT_FIELDS(curves, memory_checks)
};

/// What a tune policy does on one card.
struct TuningStatus {
  std::string gpu;
  OptionalText program;
  TuningPhase phase = TuningPhase::waiting;
  std::optional<int> cap_watts;
  std::optional<double> slowdown;
  std::optional<SpeedSignal> signal;
  Reason reason;

  static void fields(auto& self, auto& field) {
    GPUWATT_VISIT_FIELDS(gpu, program, phase, cap_watts, slowdown, signal)
    field(ReasonKeys{"reason"}, self.reason);
  }
};

}  // namespace gpuwatt
