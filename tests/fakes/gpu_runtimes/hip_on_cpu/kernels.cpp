#include "tests/fakes/gpu_runtimes/hip_on_cpu/kernels.hpp"

#include <map>
#include <utility>

#include "tests/fakes/gpu_runtimes/hip_on_cpu/lanes.hpp"
#include "tools/loadgen/kernel_interface.hpp"

#define GPUWATT_KERNEL
#define GPUWATT_STAGES 2
#define __shared__
#define __syncthreads block_barrier
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32 wmma_rdna3
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12 wmma_rdna4

namespace gpuwatt::loadgen::kernel {

using emulated::block_barrier, emulated::wmma_rdna3, emulated::wmma_rdna4;
using emulated::threadIdx, emulated::blockIdx, emulated::gridDim;

void atomicAdd(unsigned* sum, unsigned term) {
  *sum += term;
}

// clang-format off
#include "tools/loadgen/kernels/stream.hip"
#include "tools/loadgen/kernels/stage.hip"

namespace portable {
Chunk ring[GPUWATT_STAGES * kStageChunks];
#include "tools/loadgen/kernels/units_portable.hip"
#include "tools/loadgen/kernels/matrix.hip"
}  // namespace portable

namespace rdna3 {
Chunk ring[GPUWATT_STAGES * kStageChunks];
#include "tools/loadgen/kernels/units_wmma.hip"
#include "tools/loadgen/kernels/matrix.hip"
}  // namespace rdna3

namespace rdna4 {
#define GPUWATT_RDNA4
Chunk ring[GPUWATT_STAGES * kStageChunks];
#include "tools/loadgen/kernels/units_wmma.hip"
#include "tools/loadgen/kernels/matrix.hip"
}  // namespace rdna4
// clang-format on

}  // namespace gpuwatt::loadgen::kernel

namespace emulated {
namespace {

namespace kernel = gpuwatt::loadgen::kernel;

template <typename... Parameters>
void call_kernel(void (*function)(Parameters...), void** arguments) {
  [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
    function(*static_cast<Parameters*>(arguments[kIndex])...);
  }
  (std::index_sequence_for<Parameters...>());
}

/// For threads that never wait for each other.
Kernel one_by_one(auto* function) {
  return [function](void** arguments) {
    for (threadIdx.x = 0; threadIdx.x < kernel::kBlockThreads; ++threadIdx.x) call_kernel(function, arguments);
  };
}

Kernel together(auto* function) {
  return [function](void** arguments) { run_block([&] { call_kernel(function, arguments); }); };
}

}  // namespace

const Kernel* find_kernel(const std::string& name) {
  static const std::map<std::string, Kernel> kernels{
      {"fill", one_by_one(kernel::fill)},
      {"copy", one_by_one(kernel::copy)},
      {"gate", one_by_one(kernel::gate)},
      {"summarize", one_by_one(kernel::summarize)},
      {"matrix-portable", together(kernel::portable::matrix)},
      {"matrix-rdna3", together(kernel::rdna3::matrix)},
      {"matrix-rdna4", together(kernel::rdna4::matrix)},
  };
  const auto found = kernels.find(name);
  return found == kernels.end() ? nullptr : &found->second;
}

}  // namespace emulated
