// Clipped loads and stores, whose alignment is known when they are compiled. A
// load has no branch and waits for nothing, so that all of a thread's loads are
// in flight together. It reads whole aligned words, even where only a part of
// one is in the window.

#ifndef __CUDACC_RTC__
extern "C" __device__ void __assertfail(const char *, const char *, unsigned,
                                        const char *, size_t);
#endif

namespace tw {

TW_FN int clamped(i64 value, int least, int most) {
  return int(minimum<i64>(maximum<i64>(value, least), most));
}

// The positions from `first` up to `last` along an axis.
template <class S>
struct Range {
  int first, last;

  TW_FN Range(i64 from, i64 to)
      : first(clamped(from, 0, S::extent)), last(clamped(to, 0, S::extent)) {}
  TW_FN bool touches(int reg, int width = 1) const {
    return S::at(reg) + width > first && S::at(reg) < last;
  }
  TW_FN bool holds(int reg, int width) const {
    return S::at(reg) >= first && S::at(reg) + width <= last;
  }
};

// The aligned words of `Width` elements in an array. One that sticks out of the
// array is never read whole. Its elements are read ahead, one by one.
template <class E, int Width>
struct Words {
  static constexpr int kParts = Width * sizeof(E) / 4;
  const E *base;
  // The whole words lie from `head` up to `tail`.
  i64 head, tail;
  bool hasHead;
  u32 before[kParts] = {}, after[kParts] = {};

  // Only elements from `least` up to `most` will be needed.
  TW_FN Words(const E *base, i64 begin, i64 end, i64 least, i64 most)
      : base(base), head((begin + Width - 1) & -Width), tail(end & -Width),
        hasHead(begin & (Width - 1)) {
    if (hasHead)
      readPart(before, head - Width, begin & (Width - 1), end - head + Width,
               least < head);
    readPart(after, tail, 0, end & (Width - 1), most > tail && tail >= head);
  }
  TW_FN void readPart(u32 *parts, i64 at, i64 from, i64 to, bool isNeeded) {
    E elements[Width];
    TW_UNROLL for (int n = 0; n < Width; ++n) {
      readWide<1>(&elements[n], base + at + n, isNeeded && n >= from && n < to);
    }
    memcpy(parts, elements, sizeof(elements));
  }

  // Those of one row, which starts at a word. It needs columns `from` to `to`.
  struct Row {
    const E *start;
    int head, first, last;
  };
  template <int Extent>
  TW_FN Row row(i64 start, int from, int to) const {
    int whole = clamped(head - start, 0, Extent + Width);
    return {base + start, whole, max(whole, from & -Width),
            clamped(tail - start, 0, to)};
  }
  template <bool Once>
  TW_FN void read(u32 *parts, const Row &row, int col) const {
    TW_UNROLL for (int n = 0; n < kParts; ++n) {
      parts[n] = hasHead && col < row.head ? before[n] : after[n];
    }
    if (col < row.first || col >= row.last)
      return;
    auto *from = reinterpret_cast<const typename Word<4 * kParts>::Type *>(
        row.start + col);
    auto word = Once ? __ldcs(from) : *from;
    memcpy(parts, &word, sizeof(word));
  }
};

// An alignment of zero means that columns are not neighbours.
template <int Alignment, bool Once, class T, class E>
TW_FN void loadClipped(T &tile, Window<E> from, i64 firstRow, i64 firstCol,
                       i64 begin, i64 end, const E *base) {
  constexpr int width = widthOf<T>, bytes = width * sizeof(E);
  constexpr bool isAligned = Alignment >= width;
  Range<typename T::Rows> rows(firstRow, from.rows);
  Range<typename T::Cols> cols(firstCol, from.cols);
  if constexpr (Alignment == 0 || width == 1 || bytes < 4 ||
                (!isAligned && sizeof(E) >= 4)) {
    TW_EACH(T)
    readWide<1>(&tile(i, j), from.at(T::Rows::at(i), T::Cols::at(j)),
                rows.touches(i) && cols.touches(j));
  } else {
    // A run that is not aligned is cut from the words around it.
    constexpr int kShiftedBytes = 8;
    constexpr int unit =
        isAligned || bytes < kShiftedBytes ? width : kShiftedBytes / sizeof(E);
    constexpr int each = Words<E, unit>::kParts, count = bytes / 4;
    i64 offset = from.first - base,
        span = (T::Rows::extent - 1) * from.rowStride;
    Words<E, unit> words(base, begin, end, offset + minimum<i64>(span, 0),
                         offset + maximum<i64>(span, 0) + T::Cols::extent);
    TW_UNROLL for (int i = 0; i < T::Rows::count; ++i) {
      i64 start = offset + T::Rows::at(i) * from.rowStride;
      int shift = isAligned ? 0 : int(start) & (unit - 1);
      auto row = words.template row<T::Cols::extent>(
          start - shift, cols.first + shift,
          rows.touches(i) ? cols.last + shift : 0);
      TW_UNROLL for (int j = 0; j < T::Cols::count; j += width) {
        u32 parts[count + each];
        TW_UNROLL for (int n = 0; n < width / unit + !isAligned; ++n) {
          words.template read<Once && isAligned>(parts + n * each, row,
                                                 T::Cols::at(j) + n * unit);
        }
        if constexpr (!isAligned) {
          TW_UNROLL for (int step = each / 2; step; step /= 2) {
            TW_UNROLL for (int n = 0; n < count + step; ++n) {
              parts[n] =
                  shift * sizeof(E) & 4 * step ? parts[n + step] : parts[n];
            }
          }
          TW_UNROLL for (int n = 0; n < count; ++n) {
            parts[n] =
                __funnelshift_r(parts[n], parts[n + 1], 8 * sizeof(E) * shift);
          }
        }
        memcpy(&tile(i, j), parts, bytes);
      }
    }
  }
}

// One instruction, for certain. The CUDA compiler takes a plain store of a word
// apart if other code, such as that for a row's edges, stores its elements.
template <int Width, class T>
TW_FN void storeWord(void *to, const T *regs) {
  if constexpr (Width == 1 || Width * sizeof(T) < 8) {
    writeWide<Width>(to, regs);
  } else {
    u32 w[Width * sizeof(T) / 4];
    memcpy(w, regs, sizeof(w));
    u64 at = __cvta_generic_to_global(to);
    if constexpr (sizeof(w) == 8)
      asm volatile("st.global.v2.b32 [%0], {%1, %2};" ::"l"(at), "r"(w[0]),
                   "r"(w[1])
                   : "memory");
    else
      asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(at),
                   "r"(w[0]), "r"(w[1]), "r"(w[2]), "r"(w[3])
                   : "memory");
  }
}

template <int Alignment, class T, class E>
TW_FN void storeClipped(const T &tile, Window<E> to, i64 firstRow,
                        i64 firstCol) {
  constexpr int width = Alignment >= widthOf<T> ? widthOf<T> : 1;
  Range<typename T::Rows> rows(firstRow, to.rows);
  Range<typename T::Cols> cols(firstCol, to.cols);
  if (!T::isOwner())
    return;
  TW_EVERY(T, width)
  if (rows.touches(i) && cols.holds(j, width))
    storeWord<width>(to.at(T::Rows::at(i), T::Cols::at(j)), &tile(i, j));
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
