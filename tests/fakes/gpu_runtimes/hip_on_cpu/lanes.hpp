#pragma once

// The threads of one block as coroutines, with barriers and AMD's wave-wide matrix instruction.

#include <functional>

namespace emulated {

struct Index {
  unsigned x = 0;
};

// Named as in HIP.
extern Index threadIdx, blockIdx, gridDim;

/// Runs `body` once for each thread. A wave runs as far as it can before the next one gets a turn, so a missing barrier
/// shows as a wrong result.
void run_block(const std::function<void()>& body);

void block_barrier();

using Floats8 = float __attribute__((vector_size(32)));
using Shorts8 = short __attribute__((vector_size(16)));
using Shorts16 = short __attribute__((vector_size(32)));

/// V_WMMA_F32_16X16X16_BF16 in wave32: this lane's part of A x B + C.
Floats8 wmma_rdna3(Shorts16 a, Shorts16 b, Floats8 c);
Floats8 wmma_rdna4(Shorts8 a, Shorts8 b, Floats8 c);

}  // namespace emulated
