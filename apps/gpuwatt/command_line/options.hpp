#pragma once

// Options that several commands share.

#include <vector>

#include "apps/gpuwatt/command_line/command.hpp"
#include "client/client.hpp"

namespace gpuwatt::cli {

/// "--gpu GPU", for a command that works on one card.
Option gpu_option();

/// "--gpu GPUS". Give Arguments::list("--gpu") to select_gpus(). `otherwise` says what is taken without it.
Option gpus_option(std::string_view otherwise = "needed only where several fit");

/// --last, --from and --to, followed by `others`.
std::vector<Option> with_range_options(std::vector<Option> others);

/// The range that those options ask for.
Result<RangeQuery> read_range(const Arguments& arguments);

}  // namespace gpuwatt::cli
