// Ops on two neighbouring elements at once.

namespace tw {

// Rounds f32 to a 16-bit float, two at a time.
template <class Out, class In>
TW_FN void narrowPairs(Out &out, const In &in) {
  TW_EVERY(In, 2) {
    u32 pair;
    if constexpr (same<typename Out::Element, bf16>)
      asm("cvt.rn.bf16x2.f32 %0, %2, %1;"
          : "=r"(pair)
          : "f"(in(i, j)), "f"(in(i, j + 1)));
    else
      asm("cvt.rn.f16x2.f32 %0, %2, %1;"
          : "=r"(pair)
          : "f"(in(i, j)), "f"(in(i, j + 1)));
    memcpy(&out(i, j), &pair, 4);
  }
}

// Widens bf16 with one instruction for each element.
template <class Out, class In>
TW_FN void widenPairs(Out &out, const In &in) {
  TW_EVERY(In, 2) {
    u32 pair;
    memcpy(&pair, &in(i, j), 4);
    asm("shl.b32 %0, %1, 16;" : "=f"(out(i, j)) : "r"(pair));
    asm("and.b32 %0, %1, 0xffff0000;" : "=f"(out(i, j + 1)) : "r"(pair));
  }
}

// A factor that repeats 16 bits, and pairs of signs and of ones.
[[maybe_unused]] constexpr u32 kBoth = 0x10001, kSigns = 0x8000 * kBoth;
template <class E>
constexpr u32 kOnes = (same<E, bf16> ? 0x3f80 : 0x3c00) * kBoth;

template <class E>
TW_FN u32 fmaPair(u32 a, u32 b, u32 c) {
  if constexpr (same<E, bf16>)
    asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  else
    asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  return a;
}

enum class PairOp { add, subtract, multiply };

// Arithmetic on two 16-bit floats at once. It gives the bits of the same op in
// f32 and a rounding, since f32 has over twice their precision.
template <PairOp Op, class T>
TW_FN void onPairs(T &out, const T &a, const T &b) {
  using E = typename T::Element;
  TW_EVERY(T, 2) {
    u32 x, y;
    memcpy(&x, &a(i, j), 4);
    memcpy(&y, &b(i, j), 4);
    // Every architecture has the FMA. Adding -0 changes no product.
    u32 scale = Op == PairOp::multiply ? y
                : Op == PairOp::add    ? kOnes<E>
                                       : kOnes<E> | kSigns;
    u32 scaled = Op == PairOp::multiply ? x : y;
    u32 term = Op == PairOp::multiply ? kSigns : x;
    u32 z = fmaPair<E>(scaled, scale, term);
    memcpy(&out(i, j), &z, 4);
  }
}

// The bytes at (i, j) and after it.
template <class T>
TW_FN u16 bytePair(const T &tile, int i, int j) {
  return bitcast<u8>(tile(i, j)) | bitcast<u8>(tile(i, j + 1)) << 8;
}

// The next two convert small integers to 16-bit floats, without the slow unit
// that converts. They are put into the fraction of a power of two, which is
// then taken off. bf16 has room for seven bits, so the eighth goes into what is
// taken off.
template <bool IsSigned, class Out, class In>
TW_FN void bytesToPairs(Out &out, const In &in) {
  using E = typename Out::Element;
  constexpr u32 kHighest = 0x80 * kBoth,
                kPower = (same<E, bf16> ? 0x4300 : 0x6400) * kBoth;
  TW_EVERY(In, 2) {
    u32 biased = __byte_perm(bytePair(in, i, j), kPower, 0x5150), bias = kPower;
    if constexpr (same<E, f16>) {
      biased ^= IsSigned * kHighest;
      bias |= IsSigned * kHighest;
    } else {
      bias = IsSigned ? biased & ~(kHighest - kBoth)
                      : (~biased >> 7 & kBoth) * u16(kPower);
      biased &= ~kHighest;
    }
    u32 pair = fmaPair<E>(bias, kOnes<E> | kSigns, biased);
    memcpy(&out(i, j), &pair, 4);
  }
}

// The high or the low half of each byte, less a `zero` point. That is in
// eighths, from 0 up to 16, and so is taken off exactly, together with the
// power.
template <class Out, class In, class Flags>
TW_FN void nibblesToPairs(Out &out, const In &in, const Flags &flags, bool high,
                          u32 zero) {
  using E = typename Out::Element;
  constexpr u32 kShift = same<E, bf16> ? 3 : 6,
                kPower = (same<E, bf16> ? 0x4180 : 0x4c00) * kBoth;
  TW_EVERY(In, 2) {
    u32 a = u8(in(i, j)), b = u8(in(i, j + 1));
    u32 place = kShift + (flags(i, j + 1) == high ? 12 : 16);
    u32 biased =
        (flags(i, j) == high ? a << kShift >> 4 : a << kShift) + (b << place);
    // The usual order takes one multiplication, which the compiler would part.
    if (flags(i, j) != high && flags(i, j + 1) == high && a == b)
      asm("mul.lo.u32 %0, %1, %2;"
          : "=r"(biased)
          : "r"(a), "n"(0x1001 << kShift));
    // (biased & mask) | power
    asm("lop3.b32 %0, %0, %1, %2, 0xea;"
        : "+r"(biased)
        : "n"((15 << kShift) * kBoth), "r"(kPower));
    u32 pair = fmaPair<E>(kPower + (zero << (kShift - 3)) * kBoth,
                          kOnes<E> | kSigns, biased);
    memcpy(&out(i, j), &pair, 4);
  }
}

// Widens E4M3 to f32, by way of f16 where an instruction does that.
template <class Out, class In>
TW_FN void widenQuarters(Out &out, const In &in) {
#if __CUDA_ARCH__ >= 890
  TW_EVERY(In, 2) {
    u32 pair;
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(bytePair(in, i, j)));
    out(i, j) = bitcast<f16>(u16(pair));
    out(i, j + 1) = bitcast<f16>(u16(pair >> 16));
  }
#else
  TW_EACH(In) out(i, j) = in(i, j);
#endif
}

} // namespace tw
