#pragma once

#include <map>

#include "collectors/nvml/nvml_api.hpp"
#include "common/clock.hpp"
#include "protocol/gpu.hpp"

namespace gpuwatt::nvml {

/// Every field that the card gives. Fails only if the card as a whole is out of reach.
Result<Sample> read_sample(const Api& api, Handle card);

/// Adds the power and the energy counter.
void read_power(const Api& api, Handle card, Sample& sample);

PerThermalSensor<std::optional<double>> read_temperatures(const Api& api, Handle card);

/// The range is rounded inwards to whole watts. Fails with Fault::not_supported if the card has no limit.
Result<CapReading> read_limit(const Api& api, Handle card);

/// By pid, with only `vram_bytes` and `computes` set.
std::map<int, Process> read_processes(const Api& api, Handle card);

/// Gives each of `processes` its `compute_ratio` since `since`, unless the driver's samples cannot be believed.
void read_compute_ratios(const Api& api, Handle card, WallTime since, const Sample& sample,
                         std::map<int, Process>& processes);

/// Picks the Fault that tells a caller what to do about `status`.
Error to_error(const Api& api, Return status, std::string_view action);

}  // namespace gpuwatt::nvml
