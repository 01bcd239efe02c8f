#include "tests/fakes/gpu_runtimes/hip_on_cpu/lanes.hpp"

#include <ucontext.h>

#include <array>
#include <bit>
#include <cmath>
#include <vector>

#include "tools/loadgen/kernel_interface.hpp"

namespace emulated {

Index threadIdx, blockIdx, gridDim;

namespace {

constexpr unsigned kThreads = gpuwatt::loadgen::kernel::kBlockThreads;
constexpr unsigned kWaveLanes = 32;
constexpr std::size_t kStackBytes = 64 << 10;

enum class Halt { in_wave, in_block, done };

struct Lane {
  ucontext_t context;
  Halt halt;
  unsigned instructions;  ///< How many matrix instructions it has reached.
  std::vector<char> stack;
};

ucontext_t scheduler;
std::array<Lane, kThreads> lanes;
const std::function<void()>* lane_body;

void halt_lane(Halt why) {
  lanes[threadIdx.x].halt = why;
  swapcontext(&lanes[threadIdx.x].context, &scheduler);
}

void lane_main() {
  (*lane_body)();
  halt_lane(Halt::done);
}

/// Runs a wave up to the next barrier. Returns false if it ended instead.
bool run_wave(unsigned first) {
  do {
    for (threadIdx.x = first; threadIdx.x < first + kWaveLanes; ++threadIdx.x) {
      swapcontext(&scheduler, &lanes[threadIdx.x].context);
    }
  } while (lanes[first].halt == Halt::in_wave);
  return lanes[first].halt == Halt::in_block;
}

/// A wave's source registers, as 16-bit halves: half `h` is bits 16 * (h % 2) and up of VGPR h / 2.
struct Sources {
  std::array<std::array<short, 16>, kWaveLanes> a, b;
};

/// Returns once every lane of the wave has given its registers. There are two sets, since the first lanes reach the
/// next instruction while the last still read this one's.
template <typename Vector>
const Sources& gather_sources(Vector a, Vector b) {
  static std::array<Sources, 2> sets;
  auto& sources = sets[lanes[threadIdx.x].instructions++ % 2];
  for (unsigned half = 0; half < sizeof(Vector) / 2; ++half) {
    sources.a[threadIdx.x % kWaveLanes][half] = a[half];
    sources.b[threadIdx.x % kWaveLanes][half] = b[half];
  }
  halt_lane(Halt::in_wave);
  return sources;
}

float widen(short bfloat16) {
  return std::bit_cast<float>(static_cast<unsigned>(bfloat16) << 16);
}

unsigned bit(unsigned value, int place) {
  return (value >> place) & 1;
}

}  // namespace

void run_block(const std::function<void()>& body) {
  lane_body = &body;
  for (auto& lane : lanes) {
    lane.stack.resize(kStackBytes);
    lane.instructions = 0;
    getcontext(&lane.context);
    lane.context.uc_stack = {.ss_sp = lane.stack.data(), .ss_size = kStackBytes};
    makecontext(&lane.context, lane_main, 0);
  }
  for (bool more = true; more;) {
    for (unsigned first = 0; first < kThreads; first += kWaveLanes) more = run_wave(first);
  }
}

void block_barrier() {
  halt_lane(Halt::in_block);
}

// RDNA3, by AMD's matrix instruction calculator (https://github.com/ROCm/amd_matrix_instruction_calculator):
//   A[i][k] is half k of lanes i and i + 16, B[k][j] is half k of lanes j and j + 16,
//   D[i][j] is VGPR i / 2 of lane 16 * (i % 2) + j.
Floats8 wmma_rdna3(Shorts16 a, Shorts16 b, Floats8 c) {
  const auto& sources = gather_sources(a, b);
  const unsigned lane = threadIdx.x % kWaveLanes;
  const bool replicated = sources.a[lane] == sources.a[lane ^ 16] && sources.b[lane] == sources.b[lane ^ 16];
  const unsigned j = lane % 16;
  for (unsigned i = 0; i < 16; ++i) {
    if (16 * (i % 2) + j != lane) continue;
    for (unsigned k = 0; k < 16; ++k) c[i / 2] += replicated ? widen(sources.a[i][k]) * widen(sources.b[j][k]) : NAN;
  }
  return c;
}

// RDNA4 instruction set, section 7.12.2, "Matrix Element Storage in VGPRs":
//   A[i][k] is in lane {k[2], i[3:0]}, VGPR {k[3], k[1]}, at position k[0]; B[k][j] likewise with j,
//   D[i][j] is in lane {i[3], j[3:0]}, VGPR i[2:0].
Floats8 wmma_rdna4(Shorts8 a, Shorts8 b, Floats8 c) {
  const auto& sources = gather_sources(a, b);
  const unsigned lane = threadIdx.x % kWaveLanes;
  const unsigned j = lane % 16;
  for (unsigned i = 0; i < 16; ++i) {
    if ((bit(i, 3) << 4 | j) != lane) continue;
    for (unsigned k = 0; k < 16; ++k) {
      const unsigned half = (bit(k, 3) << 1 | bit(k, 1)) * 2 + bit(k, 0);
      c[i & 7] += widen(sources.a[bit(k, 2) << 4 | i][half]) * widen(sources.b[bit(k, 2) << 4 | j][half]);
    }
  }
  return c;
}

}  // namespace emulated
