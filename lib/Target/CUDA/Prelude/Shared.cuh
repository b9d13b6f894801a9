// Tiles in shared memory.

namespace tw {

// One axis of a tile in shared memory, cut into boxes. Strides are in bytes.
template <int Extent, int Box, int Outer, int Inner>
struct Axis {
  static constexpr int extent = Extent, box = Box, stride = Outer;
  static constexpr TW_FN bool isContiguous(int elementBytes) {
    return (Box > 1 ? Inner : Outer) == elementBytes;
  }
  static TW_FN int offset(u32 index) {
    return index / Box * Outer + index % Box * Inner;
  }
};

// With `Swizzled`, bits 4 to 6 of the offset within a 128-byte line are flipped
// by the line's number. Byte 0 of row 3 lies at byte 48, and byte 48 at byte 0.
template <int Offset, class RowAxis, class ColAxis, bool Swizzled>
struct View {
  using Rows = RowAxis;
  using Cols = ColAxis;
  static TW_FN u8 *at(u8 *buffer, int row, int col) {
    int down = Rows::offset(row), across = Cols::offset(col);
    // Accesses that differ only in other bits then share an address register.
    if constexpr (Swizzled && Cols::box > 1)
      return buffer + Offset + ((across & 0x70) ^ (row & 7) << 4) + down +
             (across & ~0x70);
    else if constexpr (Swizzled)
      down ^= (col & 7) << 4;
    return buffer + Offset + down + across;
  }
};

// The same place in another block of the cluster.
TW_FN u8 *inBlock(u8 *place, u32 rank) {
  asm("mapa.u64 %0, %0, %1;" : "+l"(place) : "r"(rank));
  return place;
}

// If the tile spans a cluster, each of its blocks gets a copy.
template <class V, int Width, class T>
TW_FN void writeShared(u8 *buffer, const T &tile, i64 row = 0, i64 col = 0,
                       i64 rows = T::Rows::extent, i64 cols = T::Cols::extent) {
  TW_EVERY(T, Width)
  if (T::isOwner() && T::isInside(i, j, row + rows, col + cols) &&
      T::Rows::at(i) >= row && T::Cols::at(j) >= col) {
    u8 *place = V::at(buffer, T::Rows::at(i), T::Cols::at(j));
    if constexpr (T::Rows::span == 1)
      writeWide<Width>(place, &tile(i, j));
    else
      TW_UNROLL for (u32 rank = 0; rank < T::Rows::span; ++rank)
          writeWide<Width>(inBlock(place, rank), &tile(i, j));
  }
}

// No block may write to another before that has started.
TW_FN void announceStart() {
  asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
}
TW_FN void waitForCluster() {
  asm volatile("barrier.cluster.wait;" ::: "memory");
}
TW_FN void clusterBarrier() {
  asm volatile("barrier.cluster.arrive;" ::: "memory");
  waitForCluster();
}

template <class V, class T>
TW_FN void maxShared(u8 *buffer, const T &rows, const T &cols,
                     const T &values) {
  TW_EACH(T)
  if (T::exists(i, j) && u32(rows(i, j)) < V::Rows::extent &&
      u32(cols(i, j)) < V::Cols::extent)
    atomicMax(reinterpret_cast<i32 *>(V::at(buffer, rows(i, j), cols(i, j))),
              values(i, j));
}

TW_FN int clampTo(int index, int last) { return min(max(index, 0), last); }

template <class V, int Width, class T>
TW_FN void readShared(T &tile, u8 *buffer, int row = 0, int col = 0) {
  TW_EVERY(T, Width)
  readWide<Width>(
      &tile(i, j),
      V::at(buffer, clampTo(row + T::Rows::at(i), V::Rows::extent - 1),
            clampTo(col + T::Cols::at(j), V::Cols::extent - Width)));
}

// A gather. Each of the `Width` elements of an access goes to `Repeats`
// neighbouring columns. Those of a wide one are known to lie in the view.
template <class V, int Width, int Repeats = 1, class T, class R, class C>
TW_FN void readShared(T &tile, u8 *buffer, const Tile<i32, R, C> &rows,
                      const Tile<i32, R, C> &cols) {
  TW_EVERY(T, Width * Repeats) {
    u8 *place = V::at(buffer, clampTo(rows(i, j), V::Rows::extent - 1),
                      Width > 1 && !C::overhangs
                          ? cols(i, j)
                          : clampTo(cols(i, j), V::Cols::extent - Width));
    typename T::Element elements[Width];
    if constexpr (Width == 1 && same<typename T::Element, i8>) {
      // Or else a byte that is shifted would first be masked again.
      u32 word = *place;
      asm("" : "+r"(word));
      __builtin_assume(word < 256);
      elements[0] = i8(word);
    } else {
      readWide<Width>(elements, place);
    }
    TW_UNROLL for (int n = 0; n < Width * Repeats; ++n) {
      tile(i, j + n) = elements[n / Repeats];
    }
  }
}

TW_FN u32 sharedAddress(const void *pointer) {
  return u32(__cvta_generic_to_shared(pointer));
}

// Starts copying a window into a row-major view, with zeros around it. The
// threads are one warp, or the first of the block.
template <class V, int Threads, class E>
TW_FN void copyAsync(u8 *buffer, Window<E> from) {
  constexpr int numRows = V::Rows::extent, numCols = V::Cols::extent;
  constexpr int width = 16 / sizeof(E), perRow = (numCols + width - 1) / width;
  int rows = int(minimum<i64>(maximum<i64>(from.rows, 0), numRows));
  int cols = int(minimum<i64>(maximum<i64>(from.cols, 0), numCols));
  int thread = threadIdx.x % Threads;
  // A copy of part of a word still counts as reading all of it. The rows after
  // it make that safe, so only the last row's is read element by element.
  int ragged = cols % width;
  bool byWords = from.isAligned(16) && V::Rows::stride % 16 == 0 &&
                 (!ragged || rows <= 1 || from.rowStride > 0);
  // One loop serves both cases, since with two a producer warp spills.
  int begin = 0, end = numRows * numCols;
  if (byWords) {
    begin = (rows - 1) * numCols + cols - ragged;
    end = ragged && rows ? minimum(begin + width, rows * numCols) : begin;
  }
  _Pragma("unroll 1") for (int n = begin + thread; n < end; n += Threads) {
    int row = n / numCols, col = n % numCols;
    readWide<1>(reinterpret_cast<E *>(V::at(buffer, row, col)),
                from.at(row, col), row < rows && col < cols);
  }
  if (!byWords)
    return;
  // Where it divides evenly, a thread keeps its column and steps down the rows.
  constexpr bool even = Threads % perRow == 0;
  auto copy = [&](u32 start) {
    int row =
        even ? thread / perRow + start / perRow : (start + thread) / perRow;
    int col = (even ? thread : start + thread) % perRow * width;
    int bytes = row < rows ? clampTo(cols - col, width) * sizeof(E) : 0;
    if ((start + Threads <= numRows * perRow || row < numRows) &&
        (bytes % 16 == 0 || row != rows - 1))
      asm volatile(
          "cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(
              sharedAddress(V::at(buffer, row, col))),
          "l"(from.first + row * from.rowStride + col), "r"(bytes)
          : "memory");
  };
  // A producer warp has few registers.
  if constexpr (Threads == 32) {
    _Pragma("unroll 2") for (u32 start = 0; start < numRows * perRow;
                             start += 32) {
      copy(start);
    }
  } else {
    TW_UNROLL for (u32 start = 0; start < numRows * perRow; start += Threads) {
      copy(start);
    }
  }
}

TW_FN void commitCopies() {
  asm volatile("cp.async.commit_group;" ::: "memory");
}

template <int Pending>
TW_FN void waitForCopies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

} // namespace tw
