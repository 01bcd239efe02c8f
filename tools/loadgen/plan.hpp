#pragma once

// A workload as plain data: its buffers, and the kernels to run on them. Nothing here touches a GPU.

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/result.hpp"

namespace gpuwatt::loadgen {

inline constexpr std::array<std::string_view, 3> kWorkloadNames{"train", "matrix", "memory"};

/// bfloat16 values on the GPU.
struct Buffer {
  std::size_t number = 0;  ///< Its place in Plan::buffers.
  unsigned values = 0;
  unsigned seed = 0;  ///< Of an input's random values, which never change; 0 for an output.
};

enum class Kernel { matrix, copy, gate };

/// One kernel's run. It writes all of `out`, and the result depends on nothing but the inputs' seeds and the sizes.
struct Operation {
  Kernel kernel = Kernel::copy;
  Buffer out, a, b;
  unsigned depth = 0;  ///< Of a product: the length of the rows of `a` and `b`.
};

/// The operations that a workload repeats, such as those of one transformer layer.
using Round = std::vector<Operation>;

struct Plan {
  std::string size;  ///< For people, and to tell whether two runs can be compared: "8192 x 8192 x 8192".
  std::string unit;  ///< What the work is counted in.
  double work_per_round = 0;
  std::vector<Buffer> buffers;
  std::vector<Round> rounds;  ///< Run in turn, over and over.
  std::vector<std::string> notes;

  std::int64_t bytes() const;
};

/// The model that `train` stands in for. Both widths are multiples of 256.
struct Transformer {
  unsigned layers = 12;
  unsigned width = 768;
  unsigned hidden = 2048;
};

inline bool has_products(std::string_view workload) {
  return workload != "memory";
}

/// "tokens", "TFLOP" or "GB".
std::string_view unit_of(std::string_view workload);

/// The workload at its full size, or halved until it fits well within `free_bytes`.
Result<Plan> plan_workload(std::string_view workload, std::int64_t free_bytes, const Transformer& model = {});

struct Expected {
  double value = 0;
  double tolerance = 0;  ///< For rounding to bfloat16, and for float sums in any order.
};

/// The CPU's answer for one value of an operation's output.
Expected reference_value(const Operation& operation, unsigned position);

}  // namespace gpuwatt::loadgen
