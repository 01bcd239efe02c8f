#pragma once

// What to recommend from a sweep's points. Nothing here waits or reads a card.

#include "protocol/sweeps.hpp"
#include "tools/measure/measurement.hpp"

namespace gpuwatt::measure {

/// Whether a throughput with this relative standard error is too uncertain to be held against `max_slowdown`.
bool is_wide(std::optional<double> spread, double max_slowdown);

/// False if something else held the cards back, or they did not take the cap.
bool ran_at_its_cap(const SweepPoint& point);

/// Adds what the cards read during the measurement. The slowdown is left to analyse_sweep.
SweepPoint make_sweep_point(int cap_watts, const Measurement& measured, const PowerLogs& logs);

/// `points` are in the order measured. In a `complete` sweep the last repeats the first; any other recommends nothing.
Sweep analyse_sweep(std::vector<SweepPoint> points, bool complete, double max_slowdown, std::size_t gpu_count = 1);

}  // namespace gpuwatt::measure
