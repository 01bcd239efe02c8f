#pragma once

// Sweeps, as `gpuwatt sweep` reports them. The daemon stores a posted sweep as it was given, with any further keys.

#include <vector>

#include "common/clock.hpp"
#include "protocol/fields.hpp"
#include "protocol/kernels.hpp"
#include "protocol/measured.hpp"

namespace gpuwatt {

/// How the load generator ran. If it did not, `runtime` is empty and the keys are left out.
struct GeneratorInfo {
  std::string runtime;
  std::string runtime_library;
  std::string compiler_library;
  std::string architecture;
  OptionalText size;
  Kernels kernels = Kernels::builtin;  ///< Also of a report from before there was a choice, which has no such key.
  OptionalText matrix_kernel;
  OptionalText blas_library;
  int rounds_checked = 0;

  static void fields(auto& self, auto& field) {
    if (!field.kReads && self.runtime.empty()) return;
    GPUWATT_VISIT_FIELDS(runtime, runtime_library, compiler_library, architecture, size, kernels, matrix_kernel,
                         blas_library, rounds_checked)
  }
};

/// What a sweep has in common with the report of `gpuwatt load`.
struct BenchmarkReport : GeneratorInfo {
  std::string name;
  std::string gpu;
  std::string gpu_name;
  bool simulated = false;
  std::string unit;
  Omittable<Measured> measured;  ///< Of a job, not of the generator.
  std::vector<std::string> notes;
  std::vector<std::string> failures;
};

struct SweepPoint {
  int cap_watts = 0;
  std::optional<double> power_watts;
  double throughput = 0;
  std::optional<double> throughput_per_watt;
  double slowdown = 0;            ///< 1 - throughput / the best throughput among the compared points.
  std::optional<double> spread;   ///< The relative standard error of `throughput`.
  OptionalText limited_by;        ///< What held the card back in place of `cap_watts`: a CapSource or "clock_limit".
  std::optional<int> held_watts;  ///< The mean of the cap as read from the card.
  std::optional<double> temperature_celsius;
  std::optional<double> core_clock_mhz;
  double seconds = 0;
  std::size_t ticks = 0;
  bool settled = true;
  bool compared = true;  ///< False if the card did not run at `cap_watts`, or the spread stayed wide.

  // These have no keys.
  double paused_seconds = 0;  ///< Left out of the measurement.
  bool too_hot = false;
  double from = 0;  ///< When it was measured.
  double to = 0;

  GPUWATT_FIELDS(cap_watts, power_watts, throughput, throughput_per_watt, slowdown, spread, limited_by, held_watts,
                 temperature_celsius, core_clock_mhz, seconds, ticks, settled, compared)
};

struct Sweep : BenchmarkReport {
  std::vector<std::string> gpus;  ///< All that were capped together. `gpu` is the first.
  bool complete = false;
  std::vector<SweepPoint> points;    ///< Lowest cap first.
  std::optional<SweepPoint> repeat;  ///< The highest cap, measured again at the end.
  std::optional<double> drift;       ///< The repeat's relative change in throughput.
  double max_slowdown = 0;
  std::optional<int> recommended_watts;
  std::optional<int> most_efficient_watts;
  std::optional<bool> within_noise;
  std::string summary;
  bool applied = false;
  Omittable<std::int64_t> id;  ///< The daemon sets this and `time` when it saves the sweep.
  Omittable<WallTime> time;

  static void fields(auto& self, auto& field) {
    GPUWATT_VISIT_FIELDS(name, gpu, gpus, gpu_name, simulated, unit, complete, points, repeat, drift, max_slowdown,
                         recommended_watts, most_efficient_watts, within_noise, summary, notes, failures, applied)
    GeneratorInfo::fields(self, field);
    GPUWATT_VISIT_FIELDS(measured, id, time)
  }
};

struct SweepList {
  std::vector<Sweep> sweeps;
  bool more = false;  ///< Whether the limit left out earlier ones.

  GPUWATT_FIELDS(sweeps, more)
};

}  // namespace gpuwatt
