#pragma once

// The host's view of the constants, types and random numbers that the kernels use.

namespace gpuwatt::loadgen::kernel {
#include "tools/loadgen/kernels/shared.hip"
}  // namespace gpuwatt::loadgen::kernel
