#pragma once

#include <array>
#include <chrono>
#include <memory>
#include <string>
#include <string_view>

#include "tools/loadgen/checker.hpp"
#include "tools/loadgen/executor.hpp"

namespace gpuwatt::loadgen {

/// What computes the products: the vendor's BLAS, our kernel for the card's matrix units, or our portable one.
enum class Multiplier { blas, matrix_units, portable };

constexpr auto names_of(Multiplier /*tag*/) {
  return std::to_array<std::string_view>({"blas", "matrix_units", "portable"});
}

/// Keeps one GPU busy with work whose results are checked. It is made, used and destroyed on one thread.
class Generator {
 public:
  struct Request {
    std::string workload;
    Multiplier multiplier = Multiplier::matrix_units;
    Transformer model;
  };

  /// Compiles, allocates, and checks a round against the CPU. `runtime` must outlive the generator.
  static Result<std::unique_ptr<Generator>> start(const Runtime& runtime, const RuntimeDevice& device,
                                                  const Request& request);

  Generator(const Runtime& runtime, const RuntimeDevice& device, Plan plan)
      : plan_(std::move(plan)), executor_(runtime, device) {}

  const Plan& plan() const { return plan_; }
  /// The name of a Blas or of MatrixUnits. Empty if the workload has no products.
  const std::string& matrix_kernel() const { return matrix_kernel_; }
  const std::string& blas_path() const { return blas_path_; }
  int rounds_checked() const { return rounds_checked_; }

  /// Runs whole rounds for about a tenth of a second, and returns their work once the GPU has finished them. About once
  /// a second the last of them is checked; a wrong result is an error.
  Result<double> run_batch();

  /// Runs and checks one more round.
  Status check_round();

 private:
  using Clock = std::chrono::steady_clock;

  Status use_blas(const Runtime& runtime, const RuntimeDevice& device);
  Status use_units(MatrixUnits units);
  const Round& next_round() { return plan_.rounds[rounds_run_++ % plan_.rounds.size()]; }

  Plan plan_;
  Executor executor_;
  Checker checker_;
  std::string matrix_kernel_;
  std::string blas_path_;
  std::size_t rounds_run_ = 0;
  int rounds_checked_ = 0;
  int batch_rounds_ = 1;
  Clock::time_point next_check_;
};

}  // namespace gpuwatt::loadgen
