#pragma once

// The texts that `gpuwatt slurm` reads: a job's comment, and what Slurm says of a node's GPUs.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/result.hpp"

namespace gpuwatt::slurm {

/// The watts of a "power-cap=210" among other words, 0 for "power-cap=min", and nothing if no cap is asked for.
Result<std::optional<int>> requested_watts(std::string_view comment);

/// Whether the output of `slurmd -G` or of `scontrol show node` has shards or MPS.
bool shares_gpus(std::string_view text);

/// From the output of `slurmd -G`, a device file for each GPU, in the order in which Slurm numbers them.
Result<std::vector<std::string>> slurm_gpu_files(std::string_view listing);

}  // namespace gpuwatt::slurm
