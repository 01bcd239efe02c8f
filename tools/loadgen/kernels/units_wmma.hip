// AMD's V_WMMA_F32_16X16X16_BF16 in wave32, on RDNA3 or, with GPUWATT_RDNA4, on RDNA4.
//
// The instruction leaves a lane with eight rows of one column. With the operands exchanged it computes the transpose,
// so that a lane holds eight columns of one row and can store them at once.

constexpr int kFragmentRows = 16;
constexpr int kFragmentColumns = 16;
constexpr int kFragmentDepth = 16;
constexpr int kRuns = 1;
constexpr int kRunLength = 8;
constexpr bool kReadAhead = false;  // Two sets of RDNA3's fragments do not fit in the registers.

using Sums = float __attribute__((vector_size(32)));

#ifdef GPUWATT_RDNA4

using Fragment = short __attribute__((vector_size(16)));

/// Lanes 0 to 15 hold terms 0-3 and 8-11 of their row, and lanes 16 to 31 the others. A sum does not care which terms
/// are called which so long as both operands agree, so each lane reads eight neighbours.
GPUWATT_INLINE Fragment read_a(const Chunk* rows, unsigned first_row, unsigned k, unsigned lane) {
  return same_bits<Fragment>(rows[chunk_at(first_row + lane % 16, k / kChunkValues + lane / 16)]);
}

GPUWATT_INLINE Fragment read_b(const Chunk* rows, unsigned first_row, unsigned k, unsigned lane) {
  return read_a(rows, first_row, k, lane);
}

GPUWATT_INLINE void multiply(Sums& sums, const Fragment& a, const Fragment& b) {
  sums = __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(b, a, sums);
}

#else

using Fragment = short __attribute__((vector_size(32)));

/// A lane holds all 16 terms of a row, and lanes 16 to 31 must repeat lanes 0 to 15.
GPUWATT_INLINE Fragment read_row(const Chunk* rows, unsigned row, unsigned k) {
  struct Terms {
    Chunk first, second;
  };
  return same_bits<Fragment>(Terms{rows[chunk_at(row, k / kChunkValues)], rows[chunk_at(row, k / kChunkValues + 1)]});
}

GPUWATT_INLINE Fragment read_a(const Chunk* rows, unsigned first_row, unsigned k, unsigned lane) {
  return read_row(rows, first_row + lane % 16, k);
}

/// Even rows of the result go to lanes 0 to 15 and odd rows to the others. Interleaving the input undoes that.
GPUWATT_INLINE Fragment read_b(const Chunk* rows, unsigned first_row, unsigned k, unsigned lane) {
  return read_row(rows, first_row + lane % 2 * 8 + lane % 16 / 2, k);
}

GPUWATT_INLINE void multiply(Sums& sums, const Fragment& a, const Fragment& b) {
  sums = __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(b, a, sums);
}

#endif

GPUWATT_INLINE unsigned run_row(unsigned /*run*/, unsigned lane) {
  return lane % 16;
}

GPUWATT_INLINE unsigned run_column(unsigned lane) {
  return lane / 16 * 8;
}
