#pragma once

// Which cards a job's GPU runtime will offer it. python/gpuwatt/_gpus.py follows the same rules.

#include <map>
#include <span>

#include "common/result.hpp"
#include "protocol/status.hpp"

namespace gpuwatt::measure {

using Variables = std::map<std::string, std::string, std::less<>>;

/// Those that choose and order cards, from the environment and from a leading `env NAME=VALUE` in the job's command.
Variables gpu_variables(const std::vector<std::string>& command);

/// The files under /dev through which a runtime reaches this card.
std::vector<std::string> device_nodes(const GpuStatus& gpu);

/// Leaves out the cards that a container or Slurm's cgroup hides, which the runtimes skip when they count.
std::vector<GpuStatus> accessible_gpus(std::vector<GpuStatus> gpus);

/// In the runtime's order; none if no variable chooses. Fails if they are ambiguous, or leave no card.
Result<std::vector<GpuStatus>> visible_gpus(std::vector<GpuStatus> gpus, const Variables& variables);

}  // namespace gpuwatt::measure
