// C = A x transpose(B) in bfloat16 with float sums: one tiling and one pipeline for every GPU.
//
// Eight waves share a tile, 64 x 64 each. GPUWATT_STAGES stages form a ring in shared memory: while one is multiplied,
// the others are on their way, and there is one barrier a stage. A units_*.hip file supplies the rest:
//   kFragmentRows, kFragmentColumns, kFragmentDepth   the shape that a wave multiplies at once
//   read_a, read_b, multiply                          shared memory to registers, and registers to Sums
//   kRuns, kRunLength, run_row, run_column            a lane's Sums, as runs of neighbours in a row of the result
//   kReadAhead                                        whether to read a step's fragments during the step before

// Offsets are 32 bits wide on purpose: wider ones cost registers.
// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result,readability-redundant-declaration)

constexpr int kStages = GPUWATT_STAGES;
constexpr int kWaveSide = 64;
constexpr int kWaveRows = kWaveSide / kFragmentRows;
constexpr int kWaveColumns = kWaveSide / kFragmentColumns;
constexpr int kSteps = kTileDepth / kFragmentDepth;
constexpr int kRowsPerCopy = kBlockThreads / kRowChunks;
constexpr int kCopies = kStageChunks / kBlockThreads;
constexpr int kCopiesOfA = kTileRows / kRowsPerCopy;

/// One thread's part in filling the stages.
struct Feeder {
  const Chunk* a;  ///< This thread's first chunk of each operand.
  const Chunk* b;
  unsigned row_chunks;  ///< From one row of an operand to the next.
  int place;            ///< Of its first chunk in a stage.
  Transfer transfers[kCopies];

  /// Past the operands' end the group is empty, and the stage is never multiplied.
  GPUWATT_INLINE void start(Chunk* stage, unsigned tile) {
    if (tile * kRowChunks < row_chunks) {
#pragma unroll
      for (int i = 0; i < kCopies; ++i) {
        const unsigned offset = (i < kCopiesOfA ? i : i - kCopiesOfA) * kRowsPerCopy * row_chunks + tile * kRowChunks;
        transfers[i].start(stage + place + i * kBlockThreads, (i < kCopiesOfA ? a : b) + offset);
      }
    }
    close_transfer_group();
  }

  GPUWATT_INLINE void finish(Chunk* stage) const {
#pragma unroll
    for (int i = 0; i < kCopies; ++i) transfers[i].finish(stage + place + i * kBlockThreads);
  }
};

struct Operands {
  Fragment a[kWaveRows];
  Fragment b[kWaveColumns];
};

/// One lane's part in a wave's 64 x 64 results.
struct Wave {
  unsigned lane;
  unsigned row;  ///< Within the tile.
  unsigned column;
  Sums sums[kWaveRows][kWaveColumns];
  Operands operands;

  GPUWATT_INLINE void read(const Chunk* stage, unsigned step) {
    const unsigned k = step * kFragmentDepth;
#pragma unroll
    for (int i = 0; i < kWaveSide; i += kFragmentRows) {
      operands.a[i / kFragmentRows] = read_a(row_group(stage + row * kRowChunks, i), i % kGroupRows, k, lane);
    }
#pragma unroll
    for (int j = 0; j < kWaveSide; j += kFragmentColumns) {
      const Chunk* const group = row_group(stage + (kTileRows + column) * kRowChunks, j);
      operands.b[j / kFragmentColumns] = read_b(group, j % kGroupRows, k, lane);
    }
  }

  /// Reads a step's fragments and multiplies them or, where reading runs ahead, those of the step before.
  GPUWATT_INLINE void advance(const Chunk* stage, unsigned step) {
    const Operands previous = operands;
    read(stage, step);
    const Operands& current = kReadAhead ? previous : operands;
#pragma unroll
    for (int i = 0; i < kWaveRows; ++i) {
#pragma unroll
      for (int j = 0; j < kWaveColumns; ++j) multiply(sums[i][j], current.a[i], current.b[j]);
    }
  }

  GPUWATT_INLINE void store(unsigned short* tile, unsigned columns) const {
    struct alignas(kRunLength * 2) Run {
      unsigned words[kRunLength / 2];
    };
#pragma unroll
    for (int i = 0; i < kWaveRows * kRuns; ++i) {
      const unsigned own_row = row + i / kRuns * kFragmentRows + run_row(i % kRuns, lane);
      unsigned short* const out = tile + (own_row * columns + column + run_column(lane));
#pragma unroll
      for (int j = 0; j < kWaveColumns; ++j) {
        Run run;
#pragma unroll
        for (int n = 0; n < kRunLength; n += 2) {
          const int first = i % kRuns * kRunLength + n;
          run.words[n / 2] = pack(sums[i / kRuns][j][first], sums[i / kRuns][j][first + 1]);
        }
        *reinterpret_cast<Run*>(out + j * kFragmentColumns) = run;
      }
    }
  }
};

struct Corner {
  unsigned row;
  unsigned column;
};

/// Blocks go down a band of tiles before they go across, so that those running together share operands in the cache.
GPUWATT_INLINE Corner tile_corner(unsigned block, unsigned rows, unsigned columns) {
  constexpr unsigned kBand = 16;
  const unsigned band_blocks = kBand * (columns / kTileColumns);
  const unsigned first = block / band_blocks * kBand;
  const unsigned left = rows / kTileRows - first;
  const unsigned height = left < kBand ? left : kBand;
  return {(first + block % band_blocks % height) * kTileRows, block % band_blocks / height * kTileColumns};
}

/// A is rows x depth, B is columns x depth and C is rows x columns, all in row order and in whole tiles.
GPUWATT_KERNEL void matrix(unsigned first_block, unsigned short* __restrict__ c, const Chunk* __restrict__ a,
                           const Chunk* __restrict__ b, unsigned rows, unsigned columns, unsigned depth) {
  extern __shared__ Chunk ring[];
  const Corner corner = tile_corner(first_block + blockIdx.x, rows, columns);
  const unsigned row_chunks = depth / kChunkValues;
  const unsigned copy_row = threadIdx.x / kRowChunks;
  const unsigned copy_chunk = threadIdx.x % kRowChunks;
  Feeder feeder = {a + ((corner.row + copy_row) * row_chunks + copy_chunk),
                   b + ((corner.column + copy_row) * row_chunks + copy_chunk), row_chunks,
                   chunk_at(copy_row, copy_chunk)};
  constexpr unsigned kWavesDown = kTileRows / kWaveSide;
  const unsigned wave_number = threadIdx.x / kLanes;
  Wave wave = {threadIdx.x % kLanes, wave_number % kWavesDown * kWaveSide, wave_number / kWavesDown * kWaveSide};

#pragma unroll
  for (int tile = 0; tile < kStages; ++tile) {
    if (tile > 0) feeder.finish(ring + (tile - 1) * kStageChunks);
    feeder.start(ring + tile * kStageChunks, tile);
  }
  await_transfer_groups<kStages - 1>();
  __syncthreads();

  int newest = (kStages - 1) * kStageChunks;
  int current = 0;
  if (kReadAhead) wave.read(ring, 0);
#pragma unroll 1
  for (unsigned tile = 0; tile < depth / kTileDepth; ++tile) {
#pragma unroll 1
    for (int step = kReadAhead ? 1 : 0; step < kSteps; ++step) wave.advance(ring + current, step);

    // Every step has been read, so after the barrier this stage is free and the next is whole.
    feeder.finish(ring + newest);
    await_transfer_groups<kStages - 2>();
    __syncthreads();
    newest = current;
    current = current == (kStages - 1) * kStageChunks ? 0 : current + kStageChunks;
    if (kReadAhead) wave.advance(ring + current, 0);
    feeder.start(ring + newest, tile + kStages);
  }
  wave.store(c + (corner.row * columns + corner.column), columns);
}

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result,readability-redundant-declaration)
