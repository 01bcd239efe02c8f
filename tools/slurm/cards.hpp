#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/result.hpp"
#include "protocol/status.hpp"

namespace gpuwatt::slurm {

/// The cards behind Slurm's `numbers`, such as "0,2". `listed` names the node's cards in Slurm's order, or is empty.
/// Fails if a card is in doubt, or if jobs share cards.
Result<std::vector<GpuStatus>> job_cards(const std::vector<GpuStatus>& gpus, std::string_view numbers,
                                         const std::vector<std::string>& listed);

}  // namespace gpuwatt::slurm
