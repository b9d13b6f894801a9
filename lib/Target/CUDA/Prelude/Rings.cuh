// Rings of slots that producer warps fill, on sm_90.

namespace tw {

// The driver's description of a matrix, for the copy engine.
struct alignas(64) TensorMap {
  u64 opaque[16];
};

// Lets `wgmma` see what this thread has written to shared memory.
TW_FN void fenceForTensorCores() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

TW_FN void signal(u32 barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier)
               : "memory");
}

TW_FN void awaitPhase(u32 barrier, u32 parity) {
  asm volatile("{ .reg .pred p; again:"
               " mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;"
               " @!p bra again; }" ::"r"(barrier),
               "r"(parity)
               : "memory");
}

// Each thread keeps its own place in the ring.
template <int Slots, int SlotBytes>
struct Ring {
  u8 *first;
  u32 index = 0, parity = 0;

  TW_FN Ring(u8 *first, int consumerWarps) : first(first) {
    if (threadIdx.x < 2 * Slots)
      asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(
                       full() + 8 * threadIdx.x),
                   "r"(threadIdx.x < Slots ? 1 : consumerWarps)
                   : "memory");
  }
  TW_FN u8 *slot() const { return first + index * SlotBytes; }
  TW_FN u32 full() const {
    return sharedAddress(first) + Slots * SlotBytes + 8 * index;
  }
  TW_FN u32 empty() const { return full() + 8 * Slots; }
  TW_FN void advance() {
    if (++index == Slots)
      index = 0, parity ^= 1;
  }

  TW_FN u8 *take() const {
    awaitPhase(full(), parity);
    return slot();
  }
  TW_FN void release() {
    __syncwarp();
    if (threadIdx.x % 32 == 0)
      signal(empty());
    advance();
  }
};

// One warp copies a window by itself, with zeros around it.
template <class V, bool Fenced, class R, class E>
TW_FN void fill(R &ring, Window<E> from) {
  awaitPhase(ring.empty(), ring.parity ^ 1);
  copyAsync<V, 32>(ring.slot(), from);
  if constexpr (Fenced) {
    asm volatile("cp.async.wait_all;" ::: "memory");
    fenceForTensorCores();
  } else {
    asm volatile(
        "cp.async.mbarrier.arrive.shared::cta.b64 [%0];" ::"r"(ring.full())
        : "memory");
  }
  __syncwarp();
  if (threadIdx.x % 32 == 0)
    signal(ring.full());
  ring.advance();
}

// `map` makes the memory from `base` on a matrix whose rows are one stride
// long. It has no other edge, so it serves only for whole windows. The host
// describes every matrix that passes these tests.
template <class V, bool Fenced, int BoxRows, class R, class E>
TW_FN void fill(R &ring, Window<E> from, const E *base, const TensorMap &map) {
  constexpr int rows = V::Rows::extent, cols = V::Cols::extent;
  constexpr u64 limit = 1U << 31;
  u64 offset = from.first - base, stride = from.rowStride;
  bool isWhole = from.rows >= rows && from.cols >= cols &&
                 stride - 1 < limit - 1 &&
                 (u64(base) | (offset | stride) * sizeof(E)) % 16 == 0;
  u64 row = isWhole ? offset / stride : 0, col = offset - row * stride;
  if (!isWhole || col + cols > stride || row > limit - rows)
    return fill<V, Fenced>(ring, from);
  awaitPhase(ring.empty(), ring.parity ^ 1);
  if (threadIdx.x % 32 == 0) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(
                     ring.full()),
                 "n"(rows * cols * sizeof(E))
                 : "memory");
    TW_UNROLL for (int y = 0; y < rows; y += BoxRows) {
      TW_UNROLL for (int x = 0; x < cols; x += 128 / sizeof(E)) {
        asm volatile(
            "cp.async.bulk.tensor.2d.shared::cluster.global"
            ".mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];" ::"r"(
                sharedAddress(V::at(ring.slot(), y, x))),
            "l"(&map), "r"(int(col) + x), "r"(int(row) + y), "r"(ring.full())
            : "memory");
      }
    }
  }
  __syncwarp();
  ring.advance();
}

// A warp's copies must not outlive it.
TW_FN void finishProducing() {
  asm volatile("cp.async.wait_all;" ::: "memory");
}

template <int Count>
TW_FN void giveUpRegisters() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}
template <int Count>
TW_FN void takeRegisters() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
}

} // namespace tw
