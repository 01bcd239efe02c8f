#pragma once

#include <functional>
#include <string>

namespace emulated {

/// Runs block `blockIdx` of a kernel, given HIP's array of pointers to the arguments.
using Kernel = std::function<void(void** arguments)>;

/// The project's own kernel source, compiled for the CPU: "fill", "copy", "gate", "summarize", or "matrix-" followed by
/// "portable", "rdna3" or "rdna4". Null for any other name.
const Kernel* find_kernel(const std::string& name);

}  // namespace emulated
