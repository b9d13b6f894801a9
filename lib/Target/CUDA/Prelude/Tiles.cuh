// Tiles in registers.

namespace tw {

// How one axis is spread over a block's threads. Each holds `Count` positions,
// in runs of `Run` that are `Step` apart. Its first position comes from two bit
// fields of its index, one of the lane and one of the warp. If a tile spans the
// `Span` blocks of a cluster, the index counts through them all.
template <int Extent, int Count, int Run, int Step, int LaneShift, int LaneBits,
          int LaneStride, int WarpShift, int WarpBits, int WarpStride,
          int Span = 1>
struct Spread {
  static constexpr int extent = Extent, count = Count, run = Run, span = Span;
  static constexpr u32 lanes = ((1 << LaneBits) - 1) << LaneShift;
  static constexpr u32 warps = ((1 << WarpBits) - 1) << WarpShift;
  static constexpr bool overhangs =
      (lanes >> LaneShift) * LaneStride + (warps >> WarpShift) * WarpStride +
          (Count - 1) / Run * Step + (Count - 1) % Run >=
      Extent;

  // As a matmul's sums do along a row.
  static constexpr bool holdsPairs =
      Run == 2 && Step == 8 && lanes == 3 && LaneStride == 2;

  static TW_FN u32 thread() {
    return threadIdx.x + (Span > 1 ? blockIdx.x % Span * blockDim.x : 0);
  }
  static TW_FN int warpStart() {
    return ((thread() & warps) >> WarpShift) * WarpStride;
  }
  static TW_FN int pastFirst(int reg) { return reg / Run * Step + reg % Run; }
  static TW_FN int at(int reg) {
    return ((threadIdx.x & lanes) >> LaneShift) * LaneStride + warpStart() +
           reg / Run * Step + reg % Run;
  }
  // The same, in the form whose bits the compiler can tell apart. It does not
  // see that adding to an aligned start carries nothing.
  static TW_FN int iota(int reg) {
    constexpr bool isAligned =
        !(Run & (Run - 1)) && (LaneStride | WarpStride | Step) % Run == 0;
    return isAligned ? at(reg / Run * Run) | reg % Run : at(reg);
  }
  static TW_FN bool exists(int reg) { return !overhangs || at(reg) < Extent; }
  static TW_FN bool isBelow(int reg, i64 limit) {
    return limit >= Extent ? exists(reg) : at(reg) < int(limit < 0 ? 0 : limit);
  }
};

template <class T, class RowSpread, class ColSpread>
struct Tile {
  using Element = T;
  using Rows = RowSpread;
  using Cols = ColSpread;
  static constexpr int count = Rows::count * Cols::count;
  static constexpr bool tradesPairs = sizeof(T) == 2 && Cols::holdsPairs &&
                                      Cols::count % 4 == 0 && count % 8 == 0;
  T regs[Rows::count][Cols::count];

  TW_FN T &operator()(int i, int j) { return regs[i][j]; }
  TW_FN const T &operator()(int i, int j) const { return regs[i][j]; }
  TW_FN T orZero(int i, int j) const {
    return i < Rows::count && j < Cols::count ? regs[i][j] : T{};
  }
  static TW_FN bool exists(int i, int j) {
    return Rows::exists(i) && Cols::exists(j);
  }
  static TW_FN bool isInside(int i, int j, i64 rows, i64 cols) {
    return Rows::isBelow(i, rows) && Cols::isBelow(j, cols);
  }
  // Of the threads that hold copies of an element, one writes it.
  static TW_FN bool isOwner() {
    return !(Rows::thread() &
             ~(Rows::lanes | Rows::warps | Cols::lanes | Cols::warps));
  }
};

// Loops (i, j) over a thread's registers, `width` columns at a time.
#define TW_EVERY(T, width)                                                     \
  TW_UNROLL for (int i = 0; i < T::Rows::count; ++i)                           \
      TW_UNROLL for (int j = 0; j < T::Cols::count; j += width)
#define TW_EACH(T) TW_EVERY(T, 1)

template <bool First, class A, class B>
struct Choose {
  using Type = A;
};
template <class A, class B>
struct Choose<false, A, B> {
  using Type = B;
};

// Moves `Bytes` bytes in one instruction.
template <int Bytes>
struct Word {
  using Type = uint4;
};
template <>
struct Word<8> {
  using Type = uint2;
};
template <>
struct Word<4> {
  using Type = u32;
};
template <>
struct Word<2> {
  using Type = u16;
};
template <>
struct Word<1> {
  using Type = u8;
};

template <int Width, class T>
TW_FN void readWide(T *regs, const void *from, bool enabled = true) {
  typename Word<Width * sizeof(T)>::Type word = {};
  if (enabled)
    word = *static_cast<const decltype(word) *>(from);
  // Or else two bytes would be taken apart, though they are used together.
  if constexpr (Width == 2 && sizeof(T) == 1) {
    asm("" : "+h"(word));
    regs[0] = bitcast<T>(u8(word));
    regs[1] = bitcast<T>(u8(word >> 8));
    return;
  }
  memcpy(regs, &word, sizeof(word));
}

template <int Width, class T>
TW_FN void writeWide(void *to, const T *regs) {
  typename Word<Width * sizeof(T)>::Type word;
  memcpy(&word, regs, sizeof(word));
  *static_cast<decltype(word) *>(to) = word;
}

template <class T>
TW_FN void mask(T &out, const T &in, i64 rows, i64 cols, const T &other) {
  TW_EACH(T) out(i, j) = T::isInside(i, j, rows, cols) ? in(i, j) : other(i, j);
}

template <bool IsCosine>
__device__ __noinline__ float farWave(float x) {
  return IsCosine ? cosf(x) : sinf(x);
}

// A sine or a cosine. The usual case has no branch, so that the two share their
// work. Its polynomials are minimax fits over an eighth of a turn.
template <bool IsCosine, class T>
TW_FN void wave(T &out, const T &in) {
  constexpr float kRounder = 12582912, kFarthest = 32768;
  bool isFar = false;
  TW_EACH(T) {
    float x = in(i, j), turns = fmaf(x, 0.636619772F, kRounder);
    u32 quarter = __float_as_uint(turns) + IsCosine;
    turns -= kRounder;
    isFar |= fabsf(x) > kFarthest;
    x = fmaf(turns, -1.57079625F, x);
    x = fmaf(turns, -7.54978942e-8F, x);
    x = fmaf(turns, -5.39030253e-15F, x);
    float z = x * x;
    float odd =
        fmaf(fmaf(fmaf(-0.000195142615F, z, 0.00833215633F), z, -0.166666546F),
             z, 1) *
        x;
    float even = fmaf(
        fmaf(fmaf(fmaf(2.44350441e-05F, z, -0.00138873388F), z, 0.0416666463F),
             z, -0.5F),
        z, 1);
    out(i, j) = __uint_as_float(__float_as_uint(quarter & 1 ? even : odd) ^
                                (quarter << 30 & 0x80000000));
  }
  if (isFar) {
    TW_EACH(T)
    if (fabsf(in(i, j)) > kFarthest)
      out(i, j) = farWave<IsCosine>(in(i, j));
  }
}

__device__ __noinline__ inline float farQuotient(float a, float b) {
  return a / b;
}

// Correctly rounded, as `a / b` is, but with one branch for the whole tile and
// not one for each element. Equal divisors share their reciprocal.
template <class T>
TW_FN void quotients(T &out, const T &a, const T &b) {
  // Between these, no step overflows or loses bits to underflow.
  constexpr float kLeast = 0x1p-60F, kMost = 0x1p60F;
  float most = 0, least = kMost;
  // Twice the bits have no sign, and one less than that makes zero the largest.
  auto order = [](float x) { return 2 * __float_as_uint(x) - 1; };
  u32 leastDividend = ~0U;
  TW_EACH(T) {
    float x = a(i, j), y = b(i, j), inverse = fastReciprocal(y);
    inverse = fmaf(inverse, fmaf(-y, inverse, 1), inverse);
    float rough = multiply(x, inverse);
    out(i, j) = copysignf(fmaf(inverse, fmaf(-y, rough, x), rough), rough);
    most = fmaxf(fmaxf(most, fabsf(y)), fabsf(x));
    least = fminf(least, fabsf(y));
    leastDividend = min(leastDividend, order(x));
  }
  if (most > kMost || least < kLeast || leastDividend < order(kLeast)) {
    TW_EACH(T) out(i, j) = farQuotient(a(i, j), b(i, j));
  }
}

// Combines this lane's value with that of the lane whose index differs in
// `bit`.
template <class T, class Combine>
TW_FN T combineLanes(T own, u32 bit, Combine combine) {
  if constexpr (isNarrow<T> || !__is_class(T)) {
    return combine(own, T(__shfl_xor_sync(~0U, +own, bit)));
  } else {
    u32 words[(sizeof(T) + 3) / 4] = {};
    memcpy(words, &own, sizeof(T));
    TW_UNROLL for (u32 &word : words) word = __shfl_xor_sync(~0U, word, bit);
    T other;
    memcpy(&other, words, sizeof(T));
    // Both lanes take the same order, so that they round alike.
    bool isUpper = threadIdx.x & bit;
    return combine(isUpper ? other : own, isUpper ? own : other);
  }
}

// Folds one axis: first in registers, and then across the lanes that `Out` does
// not tell apart.
template <int Axis, class Out, class In, class T, class Combine>
TW_FN void reduce(Out &out, const In &in, T identity, Combine combine) {
  // Two chains, so that one need not wait for each step of the other.
  Out second;
  TW_EACH(In) {
    int along = Axis ? j : i;
    auto &total = (along % 2 ? second : out)(Axis ? i : 0, Axis ? 0 : j);
    T value = (Axis ? In::Cols::exists(j) : In::Rows::exists(i)) ? T(in(i, j))
                                                                 : identity;
    total = along < 2 ? value : combine(total, value);
  }
  if constexpr ((Axis ? In::Cols::count : In::Rows::count) > 1) {
    TW_EACH(Out) out(i, j) = combine(out(i, j), second(i, j));
  }
  TW_UNROLL for (u32 bit = 16; bit; bit /= 2) {
    if (bit & (Axis ? In::Cols::lanes & ~Out::Cols::lanes
                    : In::Rows::lanes & ~Out::Rows::lanes))
      TW_EACH(Out)
    out(i, j) = combineLanes(T(out(i, j)), bit, combine);
  }
}

} // namespace tw
