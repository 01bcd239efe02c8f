// NVIDIA's tensor cores from Ampere on. A 16 x 16 fragment is two mma.m16n8k16 instructions side by side.

constexpr int kFragmentRows = 16;
constexpr int kFragmentColumns = 16;
constexpr int kFragmentDepth = 16;
constexpr int kRuns = 2;
constexpr int kRunLength = 4;
constexpr bool kReadAhead = true;

struct Fragment {
  unsigned words[4];
};
using Sums = float[kRuns * kRunLength];

/// Four 8 x 8 matrices, of which every lane names one row.
GPUWATT_INLINE Fragment load_matrices(const Chunk* row) {
  Fragment f;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(f.words[0]), "=r"(f.words[1]), "=r"(f.words[2]), "=r"(f.words[3])
               : "r"(static_cast<unsigned>(__cvta_generic_to_shared(row))));
  return f;
}

GPUWATT_INLINE Fragment read_a(const Chunk* rows, unsigned first_row, unsigned k, unsigned lane) {
  return load_matrices(rows + chunk_at(first_row + lane % 16, k / kChunkValues + lane / 16));
}

/// The two instructions take turns at pairs of columns, which leaves each lane with four neighbours.
GPUWATT_INLINE Fragment read_b(const Chunk* rows, unsigned first_row, unsigned k, unsigned lane) {
  const unsigned row = lane % 8 / 2 * 4 + lane / 16 * 2 + lane % 2;
  return load_matrices(rows + chunk_at(first_row + row, k / kChunkValues + lane / 8 % 2));
}

GPUWATT_INLINE void multiply(Sums& sums, const Fragment& a, const Fragment& b) {
#pragma unroll
  for (int i = 0; i < 4; i += 2) {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 4]), "+f"(sums[i + 5])
        : "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), "r"(a.words[3]), "r"(b.words[i]), "r"(b.words[i + 1]));
  }
}

GPUWATT_INLINE unsigned run_row(unsigned run, unsigned lane) {
  return run * 8 + lane / 4;
}

GPUWATT_INLINE unsigned run_column(unsigned lane) {
  return lane % 4 * 4;
}
