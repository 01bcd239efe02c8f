#pragma once

#include <optional>
#include <vector>

#include "tools/loadgen/blas.hpp"
#include "tools/loadgen/kernel_interface.hpp"
#include "tools/loadgen/kernel_source.hpp"
#include "tools/loadgen/plan.hpp"
#include "tools/loadgen/runtime.hpp"

namespace gpuwatt::loadgen {

/// Holds a plan's buffers and kernels on one device, and queues its operations there. It must be used and destroyed on
/// a thread that has made the device current.
class Executor {
 public:
  Executor(const Runtime& runtime, RuntimeDevice device) : runtime_(runtime), device_(std::move(device)) {}
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  ~Executor();

  /// Compiles the memory-bound kernels, allocates the buffers and fills the inputs.
  Status load(const Plan& plan);

  /// Compiles the matrix kernel. A plan with products needs this or use_blas().
  Status use_units(MatrixUnits units);
  void use_blas(Blas blas) { blas_ = std::move(blas); }

  /// Returns before the GPU has done it.
  Status queue(const Round& round);

  /// Runs a round on outputs that start as NaN, waits, and returns a summary of each operation's output.
  Result<std::vector<kernel::Summary>> run_and_summarize(const Round& round);

  Status wait();

 private:
  Result<void*> load_module(const std::string& source);
  Result<DeviceAddress> allocate(std::size_t bytes);
  Status queue(const Operation& operation);
  Status queue_on_blas(Product product);

  /// Cuts `blocks` into launches of at most `blocks_per_processor` for each processor. The kernel's first parameter is
  /// the number of the launch's first block, and `arguments` are the others.
  template <typename... Arguments>
  Status launch(void* function, unsigned blocks, unsigned blocks_per_processor, Arguments... arguments);

  const Runtime& runtime_;
  RuntimeDevice device_;
  std::vector<void*> modules_;
  std::vector<DeviceAddress> allocations_;  ///< The plan's buffers, then the summaries.
  void* fill_ = nullptr;
  void* copy_ = nullptr;
  void* gate_ = nullptr;
  void* summarize_ = nullptr;
  void* matrix_ = nullptr;
  int matrix_shared_bytes_ = 0;
  std::optional<Blas> blas_;
};

}  // namespace gpuwatt::loadgen
