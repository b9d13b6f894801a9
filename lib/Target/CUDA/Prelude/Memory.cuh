// Global and shared memory. An access to global memory is wide if its address
// and strides turn out to allow that, and goes element by element if not.

namespace tw {

// The part of global memory that an access may touch.
template <class T>
struct Window {
  T *first;
  i64 rowStride, colStride, rows, cols;

  TW_FN T *at(int row, int col) const {
    return first + row * rowStride + col * colStride;
  }
  TW_FN bool isAligned(int bytes) const {
    return colStride == 1 &&
           (u64(first) | (rows > 1 ? rowStride * sizeof(T) : 0)) % bytes == 0;
  }
};

template <class T>
constexpr int widthOf = T::Cols::run * sizeof(typename T::Element) < 16
                            ? T::Cols::run
                            : 16 / sizeof(typename T::Element);

template <class T, class E>
TW_FN bool isWide(const Window<E> &window) {
  return window.isAligned(widthOf<T> * sizeof(E)) &&
         minimum<i64>(window.cols, T::Cols::extent) % widthOf<T> == 0;
}

template <class T, class E>
TW_FN void load(T &tile, Window<E> from) {
  if (isWide<T>(from)) {
    from.colStride = 1;
    TW_EVERY(T, widthOf<T>)
    readWide<widthOf<T>>(&tile(i, j), from.at(T::Rows::at(i), T::Cols::at(j)),
                         T::isInside(i, j, from.rows, from.cols));
  } else {
    TW_EACH(T)
    readWide<1>(&tile(i, j), from.at(T::Rows::at(i), T::Cols::at(j)),
                T::isInside(i, j, from.rows, from.cols));
  }
}

template <class T, class E>
TW_FN void store(const T &tile, Window<E> to) {
  if (!T::isOwner())
    return;
  if (isWide<T>(to)) {
    to.colStride = 1;
    TW_EVERY(T, widthOf<T>)
    if (T::isInside(i, j, to.rows, to.cols))
      writeWide<widthOf<T>>(to.at(T::Rows::at(i), T::Cols::at(j)), &tile(i, j));
  } else {
    TW_EACH(T)
    if (T::isInside(i, j, to.rows, to.cols))
      writeWide<1>(to.at(T::Rows::at(i), T::Cols::at(j)), &tile(i, j));
  }
}

template <class T, class Combine>
TW_FN void combineAtomically(T *to, T value, Combine combine) {
  // Narrow elements are swapped as part of the four bytes around them.
  using Bits = typename Choose<sizeof(T) == 8, u64, u32>::Type;
  Bits *word = reinterpret_cast<Bits *>(u64(to) & ~u64(sizeof(Bits) - 1));
  int shift = u64(to) % sizeof(Bits) * 8;
  Bits mask = ~Bits(0) >> 8 * (sizeof(Bits) - sizeof(T)) << shift;
  for (Bits seen = 0, expected = 1; seen != expected;) {
    Bits next = 0;
    T part = T(combine(bitcast<T>((expected = seen) >> shift), value));
    memcpy(&next, &part, sizeof(T));
    seen = atomicCAS(word, expected, (expected & ~mask) | next << shift);
  }
}

template <class T>
TW_FN void addAtomically(T *to, T value) {
  if constexpr (sizeof(T) == 8 && !isReal<T>)
    atomicAdd(reinterpret_cast<u64 *>(to), u64(value));
  else if constexpr (sizeof(T) >= 4)
    atomicAdd(to, value);
  else
    combineAtomically(to, value, [](T a, T b) { return a + b; });
}

template <class T, class E, class Offsets, class Flags>
TW_FN void loadEach(T &tile, const E *base, const Offsets &offsets,
                    const Flags &enabled) {
  TW_EACH(T)
  readWide<1>(&tile(i, j), base + offsets(i, j),
              T::exists(i, j) && enabled(i, j));
}

template <class E, class Offsets, class Flags, class T, class... Combine>
TW_FN void storeEach(E *base, const Offsets &offsets, const Flags &enabled,
                     const T &tile, Combine... combine) {
  TW_EACH(T)
  if (T::isOwner() && T::exists(i, j) && enabled(i, j)) {
    if constexpr (sizeof...(combine) > 0)
      combineAtomically(base + offsets(i, j), bitcast<E>(tile(i, j)),
                        combine...);
    else
      writeWide<1>(base + offsets(i, j), &tile(i, j));
  }
}

template <class T, class E>
TW_FN void accumulate(const T &tile, Window<E> to) {
  TW_EACH(T)
  if (T::isOwner() && T::isInside(i, j, to.rows, to.cols))
    addAtomically(to.at(T::Rows::at(i), T::Cols::at(j)),
                  bitcast<E>(tile(i, j)));
}

// One axis of a tile in shared memory, cut into boxes. Strides are in bytes.
template <int Extent, int Box, int Outer, int Inner>
struct Axis {
  static constexpr int extent = Extent, stride = Outer;
  static TW_FN int offset(u32 index) {
    return index / Box * Outer + index % Box * Inner;
  }
};

template <int Offset, class RowAxis, class ColAxis, bool Swizzled>
struct View {
  using Rows = RowAxis;
  using Cols = ColAxis;
  static TW_FN u8 *at(u8 *buffer, int row, int col) {
    int down = Rows::offset(row), across = Cols::offset(col);
    if constexpr (Swizzled && Rows::stride > Cols::stride)
      across ^= (row & 7) << 4;
    else if constexpr (Swizzled)
      down ^= (col & 7) << 4;
    return buffer + Offset + down + across;
  }
};

template <class V, int Width, class T>
TW_FN void writeShared(u8 *buffer, const T &tile, i64 row = 0, i64 col = 0,
                       i64 rows = T::Rows::extent, i64 cols = T::Cols::extent) {
  TW_EVERY(T, Width)
  if (T::isOwner() && T::isInside(i, j, row + rows, col + cols) &&
      T::Rows::at(i) >= row && T::Cols::at(j) >= col)
    writeWide<Width>(V::at(buffer, T::Rows::at(i), T::Cols::at(j)),
                     &tile(i, j));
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

template <class V, int Width, class T, class R, class C>
TW_FN void readShared(T &tile, u8 *buffer, const Tile<i32, R, C> &rows,
                      const Tile<i32, R, C> &cols) {
  TW_EACH(T)
  readWide<1>(&tile(i, j),
              V::at(buffer, clampTo(rows(i, j), V::Rows::extent - 1),
                    clampTo(cols(i, j), V::Cols::extent - 1)));
}

TW_FN u32 sharedAddress(const void *pointer) {
  return u32(__cvta_generic_to_shared(pointer));
}

// Starts copying a window into a row-major view, with zeros around it.
template <class V, int Threads, class E>
TW_FN void copyAsync(u8 *buffer, Window<E> from) {
  constexpr int numRows = V::Rows::extent, numCols = V::Cols::extent;
  constexpr int width = 16 / sizeof(E), perRow = (numCols + width - 1) / width;
  int rows = int(minimum<i64>(maximum<i64>(from.rows, 0), numRows));
  int cols = int(minimum<i64>(maximum<i64>(from.cols, 0), numCols));
  if (!from.isAligned(16) || V::Rows::stride % 16) {
    _Pragma("unroll 1") for (int n = threadIdx.x; n < numRows * numCols;
                             n += Threads) {
      int row = n / numCols, col = n % numCols;
      readWide<1>(reinterpret_cast<E *>(V::at(buffer, row, col)),
                  from.at(row, col), row < rows && col < cols);
    }
    return;
  }
  // Where it divides evenly, a thread keeps its column and steps down the rows.
  constexpr bool even = Threads % perRow == 0;
  TW_UNROLL for (int start = 0; start < numRows * perRow; start += Threads) {
    int row = even ? threadIdx.x / perRow + start / perRow
                   : (start + threadIdx.x) / perRow;
    int col = (even ? threadIdx.x : start + threadIdx.x) % perRow * width;
    int bytes = row < rows ? clampTo(cols - col, width) * sizeof(E) : 0;
    if (start + Threads <= numRows * perRow || row < numRows)
      asm volatile(
          "cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(
              sharedAddress(V::at(buffer, row, col))),
          "l"(from.first + row * from.rowStride + col), "r"(bytes)
          : "memory");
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
