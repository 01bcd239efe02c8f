// Plain multiply-adds, for any GPU. Lanes exchange nothing, so the hardware's wave size does not matter.

constexpr int kFragmentRows = 8;
constexpr int kFragmentColumns = 8;
constexpr int kFragmentDepth = 2;
constexpr int kRuns = 1;
constexpr int kRunLength = 2;
constexpr bool kReadAhead = false;

/// Two terms of one row of A, or of two rows of B.
struct Fragment {
  unsigned words[2];
};
using Sums = float[kRuns * kRunLength];

GPUWATT_INLINE unsigned run_row(unsigned /*run*/, unsigned lane) {
  return lane / 4;
}

GPUWATT_INLINE unsigned run_column(unsigned lane) {
  return lane % 4 * 2;
}

GPUWATT_INLINE unsigned read_pair(const Chunk* rows, unsigned row, unsigned k) {
  return rows[chunk_at(row, k / kChunkValues)][k % kChunkValues / 2];
}

GPUWATT_INLINE Fragment read_a(const Chunk* rows, unsigned first_row, unsigned k, unsigned lane) {
  return {{read_pair(rows, first_row + run_row(0, lane), k), 0}};
}

GPUWATT_INLINE Fragment read_b(const Chunk* rows, unsigned first_row, unsigned k, unsigned lane) {
  const unsigned row = first_row + run_column(lane);
  return {{read_pair(rows, row, k), read_pair(rows, row + 1, k)}};
}

GPUWATT_INLINE void multiply(Sums& sums, const Fragment& a, const Fragment& b) {
#pragma unroll
  for (int i = 0; i < kRunLength; ++i) {
    sums[i] += low_value(a.words[0]) * low_value(b.words[i]);
    sums[i] += high_value(a.words[0]) * high_value(b.words[i]);
  }
}
