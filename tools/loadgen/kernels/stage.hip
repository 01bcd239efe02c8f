// A stage is one tile's worth of both operands in shared memory: kTileRows rows of A, then kTileColumns rows of B,
// each kTileDepth values long. This file says where a chunk lies in it, and how it gets there.

constexpr int kLanes = 32;
constexpr int kGroupRows = 16;
constexpr int kRowChunks = kTileDepth / kChunkValues;
constexpr int kStageChunks = kStageBytes / sizeof(Chunk);

/// Chunks change places within their row, so that the eight rows which any of the units read together lie in
/// different banks. The pattern repeats every kGroupRows rows.
GPUWATT_INLINE int chunk_at(unsigned row, unsigned chunk) {
  return static_cast<int>(row * kRowChunks + (chunk ^ ((row >> 1) & 3) ^ ((row >> 3) & 1) * 3));
}

/// The start of the group that holds `row`. Counting from there lets all of a lane's reads share one address register.
GPUWATT_INLINE const Chunk* row_group(const Chunk* rows, int row) {
  const int offset = row / kGroupRows * kGroupRows * kRowChunks;
  return rows + offset;
}

#ifdef GPUWATT_ASYNC_COPY

/// NVIDIA from Ampere on copies straight to shared memory, in groups that finish in order.
struct Transfer {
  GPUWATT_INLINE void start(Chunk* to, const Chunk* from) {
    const auto address = static_cast<unsigned>(__cvta_generic_to_shared(to));
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16;" ::"r"(address), "l"(from));
  }
  GPUWATT_INLINE void finish(Chunk* /*to*/) const {}
};

GPUWATT_INLINE void close_transfer_group() {
  asm volatile("cp.async.commit_group;");
}

template <int kGroupsLeft>
GPUWATT_INLINE void await_transfer_groups() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kGroupsLeft) : "memory");
}

#else

/// Elsewhere a chunk waits in registers while the previous tile is multiplied.
struct Transfer {
  Chunk held = {};

  GPUWATT_INLINE void start(Chunk* /*to*/, const Chunk* from) { held = *from; }
  GPUWATT_INLINE void finish(Chunk* to) const { *to = held; }
};

GPUWATT_INLINE void close_transfer_group() {}

template <int kGroupsLeft>
GPUWATT_INLINE void await_transfer_groups() {}

#endif
