#pragma once

// Asks Slurm's own programs about the node in SLURMD_NODENAME. An answer is empty if the program fails.

#include <string>

namespace gpuwatt::slurm {

/// The output of `slurmd -G`. A dynamic node has none.
std::string gres_listing();

/// The output of `scontrol show node`.
std::string node_record();

}  // namespace gpuwatt::slurm
