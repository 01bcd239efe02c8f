// What the kernels and the host must agree on. The files of this folder include nothing, since a user's machine may
// have a run-time compiler and no headers: loadgen/kernel_source.cpp joins them. The host includes this one.

#if defined(__HIPCC_RTC__) || defined(__CUDACC_RTC__)
#define GPUWATT_INLINE __device__ __forceinline__
#define GPUWATT_KERNEL extern "C" __global__ __launch_bounds__(kBlockThreads)
#else
#define GPUWATT_INLINE inline
#endif

constexpr int kBlockThreads = 256;

/// A block of the matrix kernel computes one tile of the product, kTileDepth terms at a time.
constexpr int kTileRows = 128;
constexpr int kTileColumns = 256;
constexpr int kTileDepth = 32;
constexpr int kStageBytes = (kTileRows + kTileColumns) * kTileDepth * 2;

// A Chunk is eight bfloat16 values in four words: the widest access that one thread can make. Given a struct, clang
// splits the access and leaves copies in scratch memory; NVRTC has no vector types.
#ifdef __CUDACC_RTC__
struct alignas(16) Chunk {
  unsigned words[4];

  GPUWATT_INLINE unsigned& operator[](unsigned i) { return words[i]; }
  GPUWATT_INLINE unsigned operator[](unsigned i) const { return words[i]; }
};
#else
using Chunk = unsigned __attribute__((vector_size(16)));
#endif
constexpr int kChunkValues = 8;

/// What the host reads back about one output.
struct Summary {
  unsigned digest;  ///< Of every word and its position.
  unsigned
      not_finite;  ///< Words that hold a NaN or an infinity. Outputs start as NaN, so these include unwritten ones.
  float samples[kBlockThreads];
};

template <typename To, typename From>
GPUWATT_INLINE To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From), "sizes differ");
  union {
    From from;
    To to;
  } both = {from};
  return both.to;
}

GPUWATT_INLINE float low_value(unsigned word) {
  return same_bits<float>(word << 16);
}

GPUWATT_INLINE float high_value(unsigned word) {
  return same_bits<float>(word & 0xffff0000U);
}

/// Rounds to the nearest bfloat16, ties to even.
GPUWATT_INLINE unsigned to_bfloat16(float value) {
  const unsigned bits = same_bits<unsigned>(value);
  return (bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16;
}

GPUWATT_INLINE unsigned pack(float low, float high) {
  return to_bfloat16(low) | to_bfloat16(high) << 16;
}

GPUWATT_INLINE unsigned scramble(unsigned x) {
  x = (x ^ (x >> 16)) * 0x7feb352dU;
  x = (x ^ (x >> 15)) * 0x846ca68bU;
  return x ^ (x >> 16);
}

/// Value `index` of the input called `seed`: between -2 and 2, and never 0, which would draw less power. The host can
/// work out any one of them, so inputs need not cross the bus.
GPUWATT_INLINE float random_value(unsigned seed, unsigned index) {
  const unsigned bits = scramble(scramble(index) ^ seed);
  return low_value(to_bfloat16((static_cast<float>((bits & 0xffffU) + (bits >> 16)) - 65535.5F) / 32768.0F));
}

/// Where in an output of `values` values sample number `sample` is taken.
GPUWATT_INLINE unsigned sample_position(unsigned sample, unsigned values) {
  return sample == 0 ? values - 1 : scramble(sample - 1) % values;
}
