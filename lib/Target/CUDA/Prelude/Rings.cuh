// Rings of slots that producer warps fill through TMA, on sm_90.
//
// Each slot has two mbarriers. `full` completes a phase when the producer has
// arrived and the bytes have landed, and `empty` when every consumer warp has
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

// The mbarriers are ready, in every block of the cluster.
TW_FN void startCluster() {
  asm volatile("fence.mbarrier_init.release.cluster;"
               " barrier.cluster.arrive.relaxed.aligned;"
               " barrier.cluster.wait.aligned;" ::
                   : "memory");
}

// Each thread keeps its own place in the ring. `Blocks` is the size of the
// cluster if the ring is multicast, and otherwise 1.
template <int Slots, int SlotBytes, int Blocks>
struct Ring {
  static constexpr int blocks = Blocks;
  u8 *first;
  // The slot to fill or take next, and the one to release next.
  u32 index = 0, parity = 0, oldest = 0;

  TW_FN Ring(u8 *first, int consumers) : first(first) {
    if (threadIdx.x < 2 * Slots)
      asm volatile(
          "mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier(threadIdx.x)),
          "r"(threadIdx.x < Slots ? 1 : consumers / 32 * Blocks)
          : "memory");
  }
  TW_FN u32 barrier(u32 number) const {
    return sharedAddress(first) + Slots * SlotBytes + 8 * number;
  }
  TW_FN u8 *slot() const { return first + index * SlotBytes; }
  TW_FN u32 full() const { return barrier(index); }
  TW_FN void awaitEmpty() const {
    mbarrierWait(barrier(Slots + index), parity ^ 1);
  }
  TW_FN void advance() {
    if (++index == Slots)
      index = 0, parity ^= 1;
  }

  TW_FN u8 *take() {
    mbarrierWait(full(), parity);
    u8 *taken = slot();
    advance();
    return taken;
  }
  TW_FN void release(bool enabled = true) {
    u32 lane = threadIdx.x % 32, empty = barrier(Slots + oldest);
    __syncwarp();
    if (enabled && lane < Blocks) {
      if constexpr (Blocks == 1)
        mbarrierArrive(empty);
      else
        asm volatile(
            "{ .reg .b32 a; mapa.shared::cluster.u32 a, %0, %1;"
            " mbarrier.arrive.shared::cluster.b64 _, [a]; }" ::"r"(empty),
            "r"(lane)
            : "memory");
    }
    oldest += enabled;
    oldest = oldest == Slots ? 0 : oldest;
  }
  // A block must outlive the other blocks' arrivals at its mbarriers.
  TW_FN void drain() {
    _Pragma("unroll 1") for (int n = 0; n < Slots; ++n, advance()) awaitEmpty();
  }
};

// One warp copies a window by itself, with zeros around it.
template <class V, bool Fenced, class R, class E>
TW_FN void fill(R &ring, Window<E> from) {
  ring.awaitEmpty();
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

// `M` is the map's `MapShape`. In a cluster, each block loads one box of rows.
template <class V, bool Fenced, class M, bool Once, class R, class E>
TW_FN void fill(R &ring, Window<E> from, const E *base, const TensorMap &map) {
  TmaWindow<M, E> window(from, base);
  if (!window.isPossible)
    return fill<V, Fenced>(ring, from);
  constexpr int width = 128 / sizeof(E), panelBytes = M::rows * 128;
  constexpr int all = (V::Cols::extent + width - 1) / width;
  int panels = (window.cols + width - 1) / width;
  ring.awaitEmpty();
  // TMA is very slow to make a box that is all zeros.
  if (panels < all) {
    _Pragma("unroll 1") for (int panel = panels; panel < all; ++panel) {
      u8 *first = ring.slot() + panel * V::Cols::stride;
      _Pragma("unroll 1") for (int at = threadIdx.x % 32 * 16; at < panelBytes;
                               at += 32 * 16) {
        *reinterpret_cast<uint4 *>(first + at) = {};
      }
    }
    fenceForTensorCores();
    __syncwarp();
  }
  if (isElected()) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(
                     ring.full()),
                 "r"(panels * panelBytes)
                 : "memory");
    TW_UNROLL for (int n = 0; n < M::rows; n += M::boxRows * R::blocks) {
      int y = n + blockIdx.x % R::blocks * M::boxRows;
      TW_UNROLL for (int x = 0; x < V::Cols::extent; x += width) {
        u8 *to = ring.slot() + V::Rows::offset(y) + V::Cols::offset(x);
        if (x < window.cols)
          window.template load<R::blocks, Once>(map, y, x, to, ring.full());
      }
    }
  }
  __syncwarp();
  ring.advance();
}

template <class V, class M, class E>
TW_FN void prefetch(Window<E> from, const E *base, const TensorMap &map) {
  TmaWindow<M, E> window(from, base);
  if (window.isPossible && isElected())
    TW_UNROLL for (int y = 0; y < M::rows; y += M::boxRows) {
      TW_UNROLL for (int x = 0; x < V::Cols::extent; x += 128 / sizeof(E)) {
        if (x < window.cols)
          window.prefetch(map, y, x);
      }
    }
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
