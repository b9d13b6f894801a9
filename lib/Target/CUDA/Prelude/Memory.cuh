// Global memory. An access is wide if its address and strides turn out to allow
// that, and goes element by element if not.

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

// In this form, the elements of a thread's row share one register of address.
template <class T, class E>
TW_FN E *elementOf(const Window<E> &window, int i, int j) {
  return window.at(T::Rows::at(i), T::Cols::at(0)) +
         T::Cols::pastFirst(j) * window.colStride;
}

// Four lanes hold two columns in each of four groups of eight. They transpose
// those, so that each has one whole group, or the other way round.
TW_FN void tradePairs(u32 (&pairs)[4]) {
  TW_UNROLL for (int bit = 1; bit < 4; bit *= 2) {
    bool isUpper = threadIdx.x & bit;
    TW_UNROLL for (int n = 0; n < 2; ++n) {
      u32 &low = pairs[n * (3 - bit)], &high = pairs[n * (3 - bit) + bit];
      u32 traded = __shfl_xor_sync(~0U, isUpper ? low : high, bit);
      low = isUpper ? traded : low;
      high = isUpper ? high : traded;
    }
  }
}

// The address of this lane's whole group, of the four whose pairs start at a
// register. Those are counted row by row, and the last two may be of the next.
template <class T, class E>
struct TradedGroup {
  E *first;
  bool isInside;

  TW_FN TradedGroup(Window<E> window, int reg) {
    int i = reg / T::Cols::count, j = reg % T::Cols::count;
    bool isBelow = j + 8 > T::Cols::count && threadIdx.x % 4 >= 2;
    int col = T::Cols::warpStart() + 4 * j + threadIdx.x % 4 * 8 -
              (isBelow ? 4 * T::Cols::count : 0);
    first = window.first + T::Rows::at(i + isBelow) * window.rowStride + col;
    isInside = T::Rows::isBelow(i + isBelow, window.rows) &&
               col < T::Cols::extent && col < window.cols;
  }
  static TW_FN bool suits(Window<E> window) {
    return window.isAligned(16) &&
           minimum<i64>(window.cols, T::Cols::extent) % 8 == 0;
  }
};

template <class T, class E>
TW_FN void loadTraded(T &tile, Window<E> from) {
  // All loads are on their way before the first is waited for.
  u32 pairs[T::count / 8][4];
  TW_UNROLL for (int n = 0; n < T::count / 8; ++n) {
    TradedGroup<T, E> group(from, 8 * n);
    readWide<4>(pairs[n], group.first, group.isInside);
  }
  TW_UNROLL for (int n = 0; n < T::count / 8; ++n) tradePairs(pairs[n]);
  memcpy(&tile, pairs, sizeof(tile));
}

template <class T, class E>
TW_FN void storeTraded(const T &tile, Window<E> to) {
  u32 pairs[T::count / 8][4];
  memcpy(pairs, &tile, sizeof(tile));
  TW_UNROLL for (int n = 0; n < T::count / 8; ++n) {
    tradePairs(pairs[n]);
    if (TradedGroup<T, E> group(to, 8 * n); T::isOwner() && group.isInside)
      writeWide<4>(group.first, pairs[n]);
  }
}

template <class T, class E>
TW_FN void load(T &tile, Window<E> from) {
  if constexpr (T::tradesPairs && T::Rows::extent > 1)
    if (TradedGroup<T, E>::suits(from))
      return loadTraded(tile, from);
  if (T::Cols::run > 1 && isWide<T>(from)) {
    from.colStride = 1;
    TW_EVERY(T, widthOf<T>)
    readWide<widthOf<T>>(&tile(i, j), from.at(T::Rows::at(i), T::Cols::at(j)),
                         T::isInside(i, j, from.rows, from.cols));
  } else {
    TW_EACH(T)
    readWide<1>(&tile(i, j), elementOf<T>(from, i, j),
                T::isInside(i, j, from.rows, from.cols));
  }
}

template <class T, class E>
TW_FN void store(const T &tile, Window<E> to) {
  if constexpr (T::tradesPairs)
    if (TradedGroup<T, E>::suits(to))
      return storeTraded(tile, to);
  if (!T::isOwner())
    return;
  if (T::Cols::run > 1 && isWide<T>(to)) {
    to.colStride = 1;
    TW_EVERY(T, widthOf<T>)
    if (T::isInside(i, j, to.rows, to.cols))
      writeWide<widthOf<T>>(to.at(T::Rows::at(i), T::Cols::at(j)), &tile(i, j));
  } else {
    TW_EACH(T)
    if (T::isInside(i, j, to.rows, to.cols))
      writeWide<1>(elementOf<T>(to, i, j), &tile(i, j));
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

// Whether each of a thread's runs is one aligned word, all enabled or all not,
// as when whole rows are gathered. Then the compiler proves most of this.
template <class T, class E, class Offsets, class Flags>
TW_FN bool areWords(const E *base, const Offsets &offsets,
                    const Flags &enabled) {
  constexpr int width = widthOf<T>;
  bool all = width > 1 && !T::Cols::overhangs;
  TW_EVERY(T, width) {
    all &= u64(base + offsets(i, j)) % (width * sizeof(E)) == 0;
    TW_UNROLL for (int n = 1; n < width; ++n) {
      all &= u64(offsets(i, j + n)) - u64(offsets(i, j)) == n &&
             enabled(i, j + n) == enabled(i, j);
    }
  }
  return all;
}

template <class T, class E, class Offsets, class Flags>
TW_FN void loadEach(T &tile, const E *base, const Offsets &offsets,
                    const Flags &enabled) {
  if (areWords<T>(base, offsets, enabled)) {
    TW_EVERY(T, widthOf<T>)
    readWide<widthOf<T>>(&tile(i, j), base + offsets(i, j),
                         T::exists(i, j) && enabled(i, j));
    return;
  }
  TW_EACH(T)
  readWide<1>(&tile(i, j), base + offsets(i, j),
              T::exists(i, j) && enabled(i, j));
}

template <class E, class Offsets, class Flags, class T, class... Combine>
TW_FN void storeEach(E *base, const Offsets &offsets, const Flags &enabled,
                     const T &tile, Combine... combine) {
  if (sizeof...(combine) == 0 && areWords<T>(base, offsets, enabled)) {
    TW_EVERY(T, widthOf<T>)
    if (T::isOwner() && T::exists(i, j) && enabled(i, j))
      writeWide<widthOf<T>>(base + offsets(i, j), &tile(i, j));
    return;
  }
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

} // namespace tw
