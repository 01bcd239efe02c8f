#pragma once

#include <functional>
#include <string>

#include "tools/loadgen/runtime.hpp"

namespace gpuwatt::loadgen {

/// out = a x transpose(b) in bfloat16 with float sums. `a` is rows x depth and `b` columns x depth, all in row order.
struct Product {
  DeviceAddress out = 0, a = 0, b = 0;
  int rows = 0, columns = 0, depth = 0;
};

/// rocBLAS or cuBLAS, set up to give the same bits each time. Its handle and workspace last as long as the process.
struct Blas {
  /// The one that belongs with `runtime`, for the current device. Fault::not_found if none is installed.
  static Result<Blas> open(const Runtime& runtime);

  std::string name;  ///< "rocblas" or "cublas".
  std::string path;
  std::function<Status(const Product&)> queue;  ///< On the default stream, and so in order with the other kernels.
};

}  // namespace gpuwatt::loadgen
