// The Tensor Memory Accelerator (TMA), on sm_90.
//
// TMA pads a load with zeros, and clips a store, where a box leaves the tensor
// that the host has described. But only the kernel knows where its windows end.
// So a map describes just one whole tile, with a third axis that slides it
// through memory in steps of 16 bytes. A partial window takes the far corner of
// that tile, slid so that the corner lies on the window:
//
//   +-----------+              the map's tile
//   |     +-----|-----+        the boxes start inside it,
//   |     |#####|     |        on the window (#),
//   +-----|-----+     |        and what sticks out is zero
//         +-----------+
//
// A slide cannot be negative, so a fourth axis first goes back by 1 GiB: 2^25
// steps of 2^39 - 32 bytes, modulo 2^64. Moving the map's own address back
// would not do, since TMA touches that when a box sticks out.

namespace tw {

// The driver's description of a tensor.
struct alignas(64) TensorMap {
  u64 opaque[16];
};

// `Cols` exceeds the tile's by what is left when a partial window's columns are
// cut into units of 16 bytes, since a box must start at such a unit.
template <int Rows, int Cols, int BoxRows, int EdgeRows>
struct MapShape {
  static constexpr int rows = Rows, cols = Cols, boxRows = BoxRows;
  // Those of a box of the map for partial windows. If there are none, all.
  static constexpr int edgeRows = EdgeRows;
};

// Orders what threads have done in shared memory before what `wgmma` and TMA
// do there, which is through another proxy.
TW_FN void fenceProxies() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// These two let the compiler keep TMA's operands in uniform registers. The
// shuffle tells it that all lanes agree.
TW_FN u32 warpNumber() { return __shfl_sync(~0U, threadIdx.x / 32, 0); }
// True in one lane of the warp, which is always the same.
TW_FN bool isElected() {
  u32 result;
  asm volatile("{ .reg .pred p; elect.sync _|p, -1; selp.u32 %0, 1, 0, p; }"
               : "=r"(result));
  return result;
}

TW_FN void prefetchMap(const TensorMap &map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map));
}

#define TW_TMA_LOAD(qualifiers, operands)                                      \
  asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::"     \
               "complete_tx::bytes" qualifiers                                 \
               " [%0], [%1, {%2, %3, %4, 0x2000000}], [%5]" operands           \
               ";" ::"r"(sharedAddress(to)),                                   \
               "l"(&map), "r"(col + x), "r"(row + y), "r"(slide), "r"(full),   \
               "h"(u16((1 << Blocks) - 1)), "l"(policy)                        \
               : "memory")

// A window's coordinates in its map. The host makes a map for every pointer and
// stride that pass these tests. `y` and `x` are a box's place in the window.
template <class M, class E>
struct TmaWindow {
  static constexpr int kUnit = 16 / sizeof(E), kCols = M::cols / kUnit * kUnit;
  // `cols` is zero if the window is empty. No box may start at or past it.
  int row, col, slide, cols;
  bool isPossible;

  TW_FN TmaWindow(Window<E> window, const E *base) {
    constexpr u64 kLimit = 1U << 31, kBack = 1U << 30;
    row = M::rows - clamped(window.rows, 1, M::rows);
    cols = window.rows > 0 ? clamped(window.cols, 0, M::cols) : 0;
    col = cols ? M::cols - cols : 0;
    cols = min(cols, kCols);
    u64 stride = window.rowStride;
    u64 start = u64(window.first) - u64(base) + kBack -
                (row * stride + col) * sizeof(E);
    slide = int(start / 16);
    isPossible = stride - 1 < kLimit - 1 && start < kLimit * 16 &&
                 (u64(base) | start | (stride | col) * sizeof(E)) % 16 == 0;
  }

  // With several `Blocks`, it goes to each block of the cluster.
  template <int Blocks, bool Once>
  TW_FN void load(const TensorMap &map, int y, int x, u8 *to, u32 full) const {
    u64 policy = 0;
    if constexpr (Blocks > 1) {
      TW_TMA_LOAD(".multicast::cluster", ", %6");
    } else if constexpr (Once) {
      asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;"
          : "=l"(policy));
      TW_TMA_LOAD(".L2::cache_hint", ", %7");
    } else {
      TW_TMA_LOAD("", "");
    }
  }
  TW_FN void prefetch(const TensorMap &map, int y, int x) const {
    asm volatile("cp.async.bulk.prefetch.tensor.4d.L2.global [%0, {%1, %2, %3, "
                 "0x2000000}];" ::"l"(&map),
                 "r"(col + x), "r"(row + y), "r"(slide));
  }
  TW_FN void store(const TensorMap &map, int x, u8 *from) const {
    asm volatile("cp.async.bulk.tensor.4d.global.shared::cta.bulk_group"
                 " [%0, {%1, %2, %3, 0x2000000}], [%4];" ::"l"(&map),
                 "r"(col + x), "r"(row), "r"(slide), "r"(sharedAddress(from))
                 : "memory");
  }
};

// One warp's slots for its stores. Each holds a panel of 16 swizzled lines.
template <int Slots>
struct StoreRing {
  static constexpr int kSlotBytes = 16 * 128;
  u8 *first;
  u32 index = 0;

  TW_FN explicit StoreRing(u8 *all)
      : first(all + warpNumber() * Slots * kSlotBytes) {}
  // Shared memory must outlive the copies that read it.
  TW_FN ~StoreRing() { awaitReads<0>(); }

  template <int Pending>
  static TW_FN void awaitReads() {
    asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
  }
  TW_FN u8 *next() {
    awaitReads<Slots - 1>();
    __syncwarp();
    u8 *slot = first + index * kSlotBytes;
    index = index + 1 == Slots ? 0 : index + 1;
    return slot;
  }
};

// Writes this warp's part of a `wgmma`'s sums, from column `x` on, as a panel.
template <class V, class T>
TW_FN void writePanel(u8 *slot, const T &tile, int x) {
  int lane = threadIdx.x % 32;
  TW_UNROLL for (int col = 0; col < V::Cols::extent; col += 16) {
    int j = (x + col) / 4;
    if (j >= T::Cols::count)
      break;
    if constexpr (sizeof(tile(0, 0)) == 2) {
      u32 pairs[4];
      TW_UNROLL for (int n = 0; n < 4; ++n) {
        memcpy(&pairs[n], &tile(n % 2, j + n / 2 * 2), 4);
      }
      asm volatile(
          "stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::
              "r"(sharedAddress(V::at(slot, lane % 16, col + lane / 16 * 8))),
          "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3])
          : "memory");
    } else {
      TW_UNROLL for (int n = 0; n < 4; ++n) {
        writeWide<2>(
            V::at(slot, n % 2 * 8 + lane / 4, col + n / 2 * 8 + lane % 4 * 2),
            &tile(n % 2, j + n / 2 * 2));
      }
    }
  }
}

// Writes a panel to rows that are not aligned. Eight lanes take a row. Each
// cuts an aligned word from two of the panel's, and takes one element at either
// end.
template <class V, class E>
TW_FN void copyPanel(u8 *slot, E *first, i64 stride, int rows, int cols) {
  constexpr int unit = 16 / sizeof(E);
  int part = threadIdx.x % 8;
  _Pragma("unroll 2") for (int row = threadIdx.x % 32 / 8; row < rows;
                           row += 4) {
    E *start = first + row * stride;
    int bytes = -u32(u64(start)) % 16, head = bytes / sizeof(E);
    int words = max(cols - head, 0) / unit;
    u32 both[8];
    readWide<4>(both, V::at(slot, row, part * unit));
    readWide<4>(both + 4, V::at(slot, row, (part + 1) % 8 * unit));
    TW_UNROLL for (int step = 2; step; step /= 2) {
      TW_UNROLL for (int n = 0; n < 4 + step; ++n) {
        both[n] = bytes & 4 * step ? both[n + step] : both[n];
      }
    }
    TW_UNROLL for (int n = 0; n < 4; ++n) {
      both[n] = __funnelshift_r(both[n], both[n + 1], 8 * bytes);
    }
    if (part < words)
      writeWide<4>(start + head + part * unit, both);
    auto copy = [&](int col) {
      start[col] = *reinterpret_cast<E *>(V::at(slot, row, col));
    };
    if (part < min(head, cols))
      copy(part);
    if (int col = head + words * unit + part; col < cols)
      copy(col);
  }
}

template <class M, class R, class T, class E>
TW_FN void storeAsync(R &ring, const T &tile, Window<E> to, const E *base,
                      const TensorMap &map) {
  constexpr int width = 128 / sizeof(E);
  using V =
      View<0, Axis<16, 1, 128, 0>, Axis<width, width, 0, sizeof(E)>, true>;
  int top = 16 * warpNumber();
  to.first += top * to.rowStride;
  to.rows -= top;
  TmaWindow<M, E> window(to, base);
  if (!window.isPossible) {
    u8 *slot = ring.next();
    // Only the choice of registers is unrolled, which keeps the code short.
    _Pragma("unroll 1") for (int x = 0; x < window.cols; x += width) {
      TW_UNROLL for (int each = 0; each < T::Cols::extent; each += width) {
        if (each == x)
          writePanel<V>(slot, tile, each);
      }
      __syncwarp();
      copyPanel<V>(slot, to.first + x, to.rowStride, clamped(to.rows, 0, 16),
                   min(window.cols - x, width));
      __syncwarp();
    }
    // The ring counts on one group for each slot that it gives.
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
    return;
  }
  TW_UNROLL for (int x = 0; x < T::Cols::extent; x += width) {
    u8 *slot = ring.next();
    writePanel<V>(slot, tile, x);
    fenceProxies();
    __syncwarp();
    if (x < window.cols && isElected())
      window.store(map, x, slot);
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
  }
}

} // namespace tw
