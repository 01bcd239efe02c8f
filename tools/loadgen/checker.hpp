#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "tools/loadgen/kernel_interface.hpp"
#include "tools/loadgen/plan.hpp"

namespace gpuwatt::loadgen {

/// Judges outputs by their summaries. Samples must agree with the CPU, and since the kernels are deterministic, the
/// digest of the whole output must be what it was the first time: one flipped bit anywhere fails.
class Checker {
 public:
  /// Fails with what is wrong. The CPU's answers are cached, so only the first call for the same inputs is slow.
  Status check(const Operation& operation, const kernel::Summary& summary);

  /// Products are then judged by their samples alone.
  void allow_varying_products() { products_vary_ = true; }

 private:
  struct Reference {
    std::vector<Expected> samples;
    std::optional<unsigned> digest;
  };

  std::map<std::tuple<Kernel, unsigned, unsigned, unsigned, unsigned>, Reference> references_;
  bool products_vary_ = false;
};

}  // namespace gpuwatt::loadgen
