#include "tools/loadgen/checker.hpp"

#include <fmt/format.h>

#include <cmath>

namespace gpuwatt::loadgen {
namespace {

Error wrong_result(const Operation& operation, const std::string& detail) {
  constexpr std::array kKernelNames{"matrix", "copy", "gate"};
  return {Fault::driver, fmt::format("wrong result from the {} kernel: {}",
                                     kKernelNames.at(static_cast<std::size_t>(operation.kernel)), detail)};
}

}  // namespace

Status Checker::check(const Operation& operation, const kernel::Summary& summary) {
  auto& reference =
      references_[{operation.kernel, operation.out.values, operation.a.seed, operation.b.seed, operation.depth}];
  if (summary.not_finite != 0) {
    return wrong_result(operation, fmt::format("{} words are unwritten or not finite", summary.not_finite));
  }
  for (unsigned sample = 0; sample < std::size(summary.samples); ++sample) {
    const unsigned position = kernel::sample_position(sample, operation.out.values);
    if (sample == reference.samples.size()) reference.samples.push_back(reference_value(operation, position));
    const auto [value, tolerance] = reference.samples[sample];
    if (!(std::abs(summary.samples[sample] - value) <= tolerance)) {
      return wrong_result(operation, fmt::format("value {} is {:g}, and the CPU makes it {:g}", position,
                                                 summary.samples[sample], value));
    }
  }
  if (products_vary_ && operation.kernel == Kernel::matrix) return {};
  if (reference.digest.value_or(summary.digest) != summary.digest) {
    return wrong_result(operation, "its output differs from what the same inputs gave before");
  }
  reference.digest = summary.digest;
  return {};
}

}  // namespace gpuwatt::loadgen
