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
// cluster if the ring is multicast, and otherwise 1. `IsRead` says that threads
// read its slots themselves, and not only through `wgmma`.
template <int Slots, int SlotBytes, int Blocks, bool IsRead>
struct Ring {
  static constexpr int blocks = Blocks;
  static constexpr bool isRead = IsRead;
  u8 *first;
  // The slot to fill or take next, and the one to release next.
  u32 index = 0, parity = 0, oldest = 0;
  // What names the part of a slot that the last fill loaded, and the slots that
  // have been filled alike since.
  int shape = -1, alike = 0;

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

  // Whether the rest of the next slot is still zero, from a fill of this shape.
  TW_FN bool repeats(int next) {
    alike = next == shape ? min(alike + 1, Slots) : 0;
    shape = next;
    return alike == Slots;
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
    fenceProxies();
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

// `M` is the `MapShape` of both maps. TMA takes four times as long for a line
// that sticks out of the window. So a partial window is loaded in the low boxes
// of `edgeMap`, and the warp clears the rest of the slot itself. In a cluster,
// the blocks take the boxes in turn.
template <class V, bool Fenced, class M, bool Once, class R, class E>
TW_FN void fill(R &ring, Window<E> from, const E *base, const TensorMap &map,
                const TensorMap &edgeMap) {
  TmaWindow<M, E> window(from, base);
  if (!window.isPossible) {
    ring.shape = -1;
    return fill<V, Fenced>(ring, from);
  }
  constexpr int width = 128 / sizeof(E);
  constexpr int all = (V::Cols::extent + width - 1) / width;
  int panels = (window.cols + width - 1) / width;
  int rows = M::rows - window.row / M::edgeRows * M::edgeRows;
  bool isCleared = ring.repeats(rows * (all + 1) + panels);
  ring.awaitEmpty();
  // A consumer's arrival can overtake its own reads, and TMA is not ordered
  // behind those. The producer has time to spare for the fence.
  if constexpr (R::isRead)
    fenceProxies();
  if ((panels < all || rows < M::rows) && !isCleared) {
    _Pragma("unroll 1") for (int panel = 0; panel < all; ++panel) {
      auto *units =
          reinterpret_cast<uint4 *>(ring.slot() + panel * V::Cols::stride);
      _Pragma("unroll 2") for (int n = (panel < panels ? 8 * rows : 0) +
                                       threadIdx.x % 32;
                               n < 8 * M::rows; n += 32) units[n] = {};
    }
    fenceProxies();
    __syncwarp();
  }
  if (isElected()) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(
                     ring.full()),
                 "r"(panels * rows * 128)
                 : "memory");
    auto loadBoxes = [&](const TensorMap &boxes, int y) {
      TW_UNROLL for (int x = 0; x < V::Cols::extent; x += width) {
        u8 *to = ring.slot() + V::Rows::offset(y) + V::Cols::offset(x);
        if (x < window.cols)
          window.template load<R::blocks, Once>(boxes, y, x, to, ring.full());
      }
    };
    int rank = blockIdx.x % R::blocks;
    if (rows == M::rows) {
      TW_UNROLL for (int y = 0; y < M::rows; y += M::boxRows * R::blocks) {
        loadBoxes(map, y + rank * M::boxRows);
      }
    } else {
      _Pragma("unroll 1") for (int y = rank * M::edgeRows; y < rows;
                               y += M::edgeRows * R::blocks) {
        loadBoxes(edgeMap, y);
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
