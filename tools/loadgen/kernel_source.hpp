#pragma once

#include <string>
#include <string_view>

namespace gpuwatt::loadgen {

/// What the matrix kernel multiplies with.
enum class MatrixUnits { portable, rdna3, rdna4, mma };

/// "portable", "wmma-rdna3", "wmma-rdna4" or "mma".
std::string_view name_of(MatrixUnits units);

/// The fastest units of an architecture such as "gfx1201", "gfx942:sramecc+:xnack-" or "sm_90".
MatrixUnits best_units(std::string_view architecture);

/// How many stages the matrix kernel's ring buffer gets, if a block may use `shared_bytes` of shared memory.
int ring_stages(MatrixUnits units, int shared_bytes);

/// The text of the kernel `matrix`.
std::string matrix_source(MatrixUnits units, int stages);

/// The text of the kernels `fill`, `copy`, `gate` and `summarize`.
std::string stream_source();

}  // namespace gpuwatt::loadgen
