// Boxes of global memory. A load has no branch and waits for nothing, so that
// all of a thread's loads are in flight together.

namespace tw {

// The positions from `first` up to `last` along an axis.
template <class S>
struct Range {
  int first, last;

  TW_FN Range(i64 from, i64 to)
      : first(int(minimum<i64>(maximum<i64>(from, 0), S::extent))),
        last(int(minimum<i64>(maximum<i64>(to, 0), S::extent))) {}
  TW_FN bool touches(int reg, int width = 1) const {
    return S::at(reg) + width > first && S::at(reg) < last &&
           (width == 1 || first < last);
  }
  TW_FN bool holds(int reg, int width) const {
    return S::at(reg) >= first && S::at(reg) + width <= last;
  }
};

// The aligned words of `Width` elements in an array. One that sticks out of
// the array is never read whole. Its elements are read ahead, one by one.
template <class E, int Width>
struct Words {
  static constexpr int kCount = Width * sizeof(E) / 4;
  struct Word {
    u32 parts[kCount];
  };
  const E *base;
  i64 head, tail;
  bool hasHead, hasTail;
  Word first = {}, last = {};

  // Only elements from `least` up to `most` will be needed.
  TW_FN Words(const E *base, i64 begin, i64 end, i64 least, i64 most)
      : base(base), head(begin & -Width), tail(end & -Width),
        hasHead(begin % Width), hasTail(end % Width) {
    if (hasHead)
      readPart(first, head, begin - head, Width, end, least < head + Width);
    if (hasTail)
      readPart(last, tail, 0, end - tail, end, most > tail && tail >= begin);
  }
  TW_FN void readPart(Word &word, i64 at, i64 from, i64 to, i64 end,
                      bool isNeeded) {
    E elements[Width];
    TW_UNROLL for (int n = 0; n < Width; ++n) {
      readWide<1>(&elements[n], base + at + n,
                  isNeeded && n >= from && n < to && at + n < end);
    }
    memcpy(&word, elements, sizeof(word));
  }

  TW_FN Word read(i64 at, bool enabled) const {
    bool isHead = hasHead && at == head, isTail = hasTail && at == tail;
    Word word;
    readWide<kCount>(word.parts, base + at, enabled && !isHead && !isTail);
    TW_UNROLL for (int n = 0; n < kCount; ++n) {
      word.parts[n] = isHead   ? first.parts[n]
                      : isTail ? last.parts[n]
                               : word.parts[n];
    }
    return word;
  }

  // Elements `from` to `to` of those that start anywhere.
  TW_FN Word readShifted(i64 at, int from, int to) const {
    int shift = int(at) & (Width - 1), bytes = shift * sizeof(E);
    from = max(from, 0), to = min(to, Width);
    Word halves[2] = {
        read(at - shift, from < to && shift + from < Width),
        read(at - shift + Width, from < to && shift + to > Width)};
    u32 parts[2 * kCount];
    memcpy(parts, halves, sizeof(parts));
    TW_UNROLL for (int step = kCount / 2; step; step /= 2) {
      TW_UNROLL for (int n = 0; n < kCount + step; ++n) {
        parts[n] = bytes & 4 * step ? parts[n + step] : parts[n];
      }
    }
    Word word;
    TW_UNROLL for (int n = 0; n < kCount; ++n) {
      word.parts[n] = __funnelshift_r(parts[n], parts[n + 1], 8 * bytes);
    }
    return word;
  }
};

// An alignment of zero means that columns are not neighbours.
template <int Alignment, bool Once, class T, class E>
TW_FN void loadBox(T &tile, Window<E> from, i64 firstRow, i64 firstCol,
                   i64 begin, i64 end, const E *base) {
  constexpr int width = widthOf<T>;
  Range<typename T::Rows> rows(firstRow, from.rows);
  Range<typename T::Cols> cols(firstCol, from.cols);
  if constexpr (Alignment == 0 || width == 1 || width * sizeof(E) < 4 ||
                (Alignment < width && sizeof(E) >= 4)) {
    TW_EACH(T)
    readWide<1>(&tile(i, j), from.at(T::Rows::at(i), T::Cols::at(j)),
                rows.touches(i) && cols.touches(j));
  } else {
    i64 offset = from.first - base,
        span = (T::Rows::extent - 1) * from.rowStride;
    Words<E, width> words(base, begin, end, offset + minimum<i64>(span, 0),
                          offset + maximum<i64>(span, 0) + T::Cols::extent);
    TW_EVERY(T, width) {
      int col = T::Cols::at(j);
      i64 at = offset + T::Rows::at(i) * from.rowStride + col;
      auto word =
          Alignment >= width
              ? words.read(at, rows.touches(i) && cols.touches(j, width))
              : words.readShifted(at, cols.first - col,
                                  rows.touches(i) ? cols.last - col : 0);
      memcpy(&tile(i, j), &word, sizeof(word));
    }
  }
}

template <int Alignment, class T, class E>
TW_FN void storeBox(const T &tile, Window<E> to, i64 firstRow, i64 firstCol) {
  constexpr int width = Alignment >= widthOf<T> ? widthOf<T> : 1;
  Range<typename T::Rows> rows(firstRow, to.rows);
  Range<typename T::Cols> cols(firstCol, to.cols);
  if (!T::isOwner())
    return;
  TW_EVERY(T, width)
  if (rows.touches(i) && cols.holds(j, width))
    writeWide<width>(to.at(T::Rows::at(i), T::Cols::at(j)), &tile(i, j));
  if ((firstCol | to.cols) % width == 0)
    return;
  TW_UNROLL for (int j = 0; j < T::Cols::count; j += width) {
    if (cols.touches(j, width) && !cols.holds(j, width))
      TW_UNROLL for (int i = 0; i < T::Rows::count; ++i) {
        TW_UNROLL for (int n = j; n < j + width; ++n) {
          if (rows.touches(i) && cols.touches(n))
            writeWide<1>(to.at(T::Rows::at(i), T::Cols::at(n)), &tile(i, n));
        }
      }
  }
}

template <class T>
TW_FN void check(const T &tile, const char *message) {
  bool isRight = true;
  TW_EACH(T) isRight &= tile(i, j) || !T::exists(i, j);
  if (!isRight && T::isOwner())
    __assertfail(message, "tilewright", 0, "kernel", 1);
}

} // namespace tw
