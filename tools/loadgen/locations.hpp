#pragma once

// Where the compilers and BLAS libraries are installed.

#include <string>
#include <string_view>
#include <vector>

namespace gpuwatt::loadgen {

inline constexpr int kOldestCuda = 11;

/// The files in the folder of `library` whose names start with `prefix`, highest version first.
std::vector<std::string> libraries_beside(const std::string& library, std::string_view prefix);

/// Loads the first of those. A library that asks for it by name alone then gets it, and not the system's or none.
void preload_beside(const std::string& library, std::string_view prefix);

/// The rocBLAS that was installed with the HIP runtime at `runtime_path`. Another would bring a second runtime.
std::vector<std::string> rocblas_candidates(const std::string& runtime_path);

/// A library of CUDA `major`: in the Python environments, where up to CUDA 12 it has a `package` of its own, then in
/// the toolkit, then wherever the loader finds it.
std::vector<std::string> cuda_candidates(const std::vector<std::string>& python_environments, int major,
                                         std::string_view package, const std::string& soname);

}  // namespace gpuwatt::loadgen
