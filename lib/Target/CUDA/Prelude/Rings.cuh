// Rings of slots that producer warps fill through TMA, on sm_90.
//
// Each slot has two mbarriers. `full` completes a phase when the producer has
// arrived and the bytes have landed, and `empty` when every consumer has
// arrived. A waiter names the parity of the phase that it wants, which flips
// each time that it wraps round the ring. With two slots:
//
//   tile                         0  1  2  3  4
//   slot                         0  1  0  1  0
//   consumers wait for `full`    0  0  1  1  0
//   producer waits for `empty`   1  1  0  0  1
//
// A new mbarrier counts as having completed a phase of parity 1, so the first
// round of fills does not wait.

namespace tw {

// The driver's description of a matrix, for TMA.
struct alignas(64) TensorMap {
  u64 opaque[16];
};

// Lets `wgmma` see what this thread has written to shared memory.
TW_FN void fenceForTensorCores() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

TW_FN void mbarrierArrive(u32 barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier)
               : "memory");
}

TW_FN void mbarrierWait(u32 barrier, u32 parity) {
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

  TW_FN Ring(u8 *first, int consumers) : first(first) {
    if (threadIdx.x < 2 * Slots)
      asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(
                       full() + 8 * threadIdx.x),
                   "r"(threadIdx.x < Slots ? 1 : consumers)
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
    mbarrierWait(full(), parity);
    return slot();
  }
  TW_FN void release() {
    mbarrierArrive(empty());
    advance();
  }
};

// One warp copies a window by itself, with zeros around it.
template <class V, bool Fenced, class R, class E>
TW_FN void fill(R &ring, Window<E> from) {
  mbarrierWait(ring.empty(), ring.parity ^ 1);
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
    mbarrierArrive(ring.full());
  ring.advance();
}

// The TMA boxes that cover a window. The tensor map describes the memory from
// `base` on as a matrix whose rows are one stride long, and which has no last
// row. TMA would so not pad a partial window with zeros, and serves only whole
// ones. The host makes a map for every matrix that passes these tests.
template <class V, int BoxRows, class E>
struct TmaBoxes {
  static constexpr int rows = V::Rows::extent, cols = V::Cols::extent;
  u64 row, col;
  bool isWhole;

  TW_FN TmaBoxes(Window<E> from, const E *base) {
    constexpr u64 limit = 1U << 31;
    u64 offset = from.first - base, stride = from.rowStride;
    isWhole = from.rows >= rows && from.cols >= cols &&
              stride - 1 < limit - 1 &&
              (u64(base) | (offset | stride) * sizeof(E)) % 16 == 0;
    row = isWhole ? offset / stride : 0;
    col = offset - row * stride;
    isWhole = isWhole && col + cols <= stride && row <= limit - rows;
  }

  template <class Visit>
  TW_FN void forEach(Visit visit) const {
    TW_UNROLL for (int y = 0; y < rows; y += BoxRows) {
      TW_UNROLL for (int x = 0; x < cols; x += 128 / sizeof(E)) { visit(y, x); }
    }
  }
};

#define TW_TMA_COPY                                                            \
  "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::"     \
  "bytes"

template <class V, bool Fenced, int BoxRows, bool Once, class R, class E>
TW_FN void fill(R &ring, Window<E> from, const E *base, const TensorMap &map) {
  TmaBoxes<V, BoxRows, E> boxes(from, base);
  if (!boxes.isWhole)
    return fill<V, Fenced>(ring, from);
  [[maybe_unused]] u64 policy;
  if constexpr (Once)
    asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
  mbarrierWait(ring.empty(), ring.parity ^ 1);
  if (threadIdx.x % 32 == 0) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(
                     ring.full()),
                 "n"(V::Rows::extent * V::Cols::extent * sizeof(E))
                 : "memory");
    boxes.forEach([&](int y, int x) {
      u32 to = sharedAddress(V::at(ring.slot(), y, x));
      x += int(boxes.col);
      y += int(boxes.row);
      if constexpr (Once)
        asm volatile(
            TW_TMA_COPY
            ".L2::cache_hint [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(to),
            "l"(&map), "r"(x), "r"(y), "r"(ring.full()), "l"(policy)
            : "memory");
      else
        asm volatile(TW_TMA_COPY " [%0], [%1, {%2, %3}], [%4];" ::"r"(to),
                     "l"(&map), "r"(x), "r"(y), "r"(ring.full())
                     : "memory");
    });
  }
  __syncwarp();
  ring.advance();
}

template <class V, int BoxRows, class E>
TW_FN void prefetch(Window<E> from, const E *base, const TensorMap &map) {
  TmaBoxes<V, BoxRows, E> boxes(from, base);
  if (boxes.isWhole && threadIdx.x % 32 == 0)
    boxes.forEach([&](int y, int x) {
      asm volatile(
          "cp.async.bulk.prefetch.tensor.2d.L2.global [%0, {%1, %2}];" ::"l"(
              &map),
          "r"(int(boxes.col) + x), "r"(int(boxes.row) + y));
    });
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
