// The memory-bound kernels. A thread handles one chunk, and buffers are whole blocks long. Every kernel takes the
// number of its first block, so that the host can cut long work into short launches.

GPUWATT_INLINE unsigned own_chunk(unsigned first_block) {
  return (first_block + blockIdx.x) * kBlockThreads + threadIdx.x;
}

GPUWATT_KERNEL void fill(unsigned first_block, Chunk* out, unsigned seed) {
  const unsigned chunk = own_chunk(first_block);
  Chunk values;
  for (unsigned i = 0; i < 4; ++i) {
    const unsigned index = chunk * kChunkValues + 2 * i;
    values[i] = pack(random_value(seed, index), random_value(seed, index + 1));
  }
  out[chunk] = values;
}

GPUWATT_KERNEL void copy(unsigned first_block, Chunk* __restrict__ out, const Chunk* __restrict__ in) {
  const unsigned chunk = own_chunk(first_block);
  out[chunk] = in[chunk];
}

/// out = a * b + a: two reads and a write, as in a residual sum or a gated activation.
GPUWATT_KERNEL void gate(unsigned first_block, Chunk* __restrict__ out, const Chunk* __restrict__ a,
                         const Chunk* __restrict__ b) {
  const unsigned chunk = own_chunk(first_block);
  const Chunk x = a[chunk];
  const Chunk y = b[chunk];
  Chunk result;
  for (int i = 0; i < 4; ++i) {
    result[i] = pack(low_value(x[i]) * (low_value(y[i]) + 1.0F), high_value(x[i]) * (high_value(y[i]) + 1.0F));
  }
  out[chunk] = result;
}

/// Adds `data` to a Summary that starts as zeros. A grid of any size covers all of it.
GPUWATT_KERNEL void summarize(unsigned /*first_block*/, Summary* out, const Chunk* data, unsigned chunks) {
  unsigned digest = 0;
  unsigned not_finite = 0;
  for (unsigned chunk = own_chunk(0); chunk < chunks; chunk += gridDim.x * kBlockThreads) {
    const Chunk values = data[chunk];
    for (unsigned i = 0; i < 4; ++i) {
      const unsigned word = values[i];
      digest += scramble(word + (chunk * 4 + i) * 0x9e3779b9U);
      not_finite += (word & 0x7f80U) == 0x7f80U || (word & 0x7f800000U) == 0x7f800000U ? 1 : 0;
    }
  }
  atomicAdd(&out->digest, digest);
  if (not_finite != 0) atomicAdd(&out->not_finite, not_finite);
  if (blockIdx.x == 0) {
    const unsigned position = sample_position(threadIdx.x, chunks * kChunkValues);
    const unsigned word = data[position / kChunkValues][position % kChunkValues / 2];
    out->samples[threadIdx.x] = position % 2 == 0 ? low_value(word) : high_value(word);
  }
}
