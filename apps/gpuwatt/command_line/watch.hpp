#pragma once

#include "apps/gpuwatt/command_line/command.hpp"

namespace gpuwatt::cli {

Option interval_option();

/// `top` and `status --watch`: the live view on a terminal, and elsewhere or with --json one status after another.
Result<int> watch(const Arguments& arguments);

}  // namespace gpuwatt::cli
