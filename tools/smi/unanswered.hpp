#pragma once

#include <vector>

#include "tools/smi/columns.hpp"

namespace gpuwatt::smi {

/// The rest of nvidia-smi's --query-gpu fields, which are always [N/A]. One refused field fails a caller's whole query.
std::vector<QueryField> unanswered_gpu_fields();

/// Whether it is of a family that grows with each NVIDIA driver, such as power_smoothing. Any name there is accepted.
bool in_unanswered_family(std::string_view lower_name);

}  // namespace gpuwatt::smi
