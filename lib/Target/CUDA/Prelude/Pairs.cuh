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

// Bytes of a row as the word in which they were read, where a thread has runs
// of four. Those are each in `Repeats` neighbouring columns.
template <class T, int Repeats = 1>
struct Bytes {
  static constexpr int count = T::Cols::run % (4 * Repeats) ? 2 : 4;

  // Which byte of its word column `j` has.
  static TW_FN int at(int j) { return j / Repeats % count; }
  static TW_FN u32 word(const T &tile, int i, int j) {
    u32 all = 0;
    TW_UNROLL for (int n = 0; n < count; ++n) {
      all |= u32(bitcast<u8>(tile(i, j + (n - at(j)) * Repeats))) << 8 * n;
    }
    return all;
  }
};

// `(x & Mask) | bits`, in one instruction.
template <u32 Mask>
TW_FN u32 maskedOr(u32 x, u32 bits) {
  asm("lop3.b32 %0, %0, %1, %2, 0xea;" : "+r"(x) : "n"(Mask), "r"(bits));
  return x;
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
    u32 bytes = __byte_perm(Bytes<In>::word(in, i, j), 0,
                            0x4140 + 0x101 * Bytes<In>::at(j));
    u32 bias = kPower | IsSigned * kHighest, biased = bytes ^ bias;
    if constexpr (same<E, bf16>) {
      bias = IsSigned ? maskedOr<kHighest>(bytes, kPower)
                      : (~bytes >> 7 & kBoth) * u16(kPower);
      biased = maskedOr<kHighest - kBoth>(bytes, kPower);
    }
    u32 pair = fmaPair<E>(bias, kOnes<E> | kSigns, biased);
    memcpy(&out(i, j), &pair, 4);
  }
}

// The high or the low half of each byte, less a `zero` point. That is in
// eighths, from 0 up to 16, and so is taken off exactly, together with the
// power. Each nibble goes to bits 3 to 6 of its float.
template <int Repeats, class Out, class In, class Flags>
TW_FN void nibblesToPairs(Out &out, const In &in, const Flags &flags, bool high,
                          u32 zero) {
  using E = typename Out::Element;
  using Words = Bytes<In, Repeats>;
  constexpr u32 kPower = (same<E, bf16> ? 0x4180 : 0x5800) * kBoth;
  TW_EVERY(In, 2) {
    auto placed = [&](int col, u32 bytes) {
      return flags(i, col) == high ? bytes >> 1 : bytes << 3;
    };
    u32 a = u8(in(i, j)), b = u8(in(i, j + 1)), biased;
    if constexpr (Words::count == 4) {
      // One shift serves four bytes.
      biased = __byte_perm(placed(j, Words::word(in, i, j)),
                           placed(j + 1, Words::word(in, i, j + 1)),
                           0x400 + Words::at(j) + 0x100 * Words::at(j + 1));
    } else if (Repeats == 2 && flags(i, j) != high && flags(i, j + 1) == high) {
      // The usual order takes one multiplication, which the compiler would
      // part.
      asm("mul.lo.u32 %0, %1, 0x8008;" : "=r"(biased) : "r"(a));
    } else {
      biased = placed(j, a) + (placed(j + 1, b) << 16);
    }
    u32 pair = fmaPair<E>(kPower + zero * kBoth, kOnes<E> | kSigns,
                          maskedOr<0x78 * kBoth>(biased, kPower));
    memcpy(&out(i, j), &pair, 4);
  }
}

// Widens E4M3 to f32, by way of f16 where an instruction does that.
template <class Out, class In>
TW_FN void widenQuarters(Out &out, const In &in) {
#if __CUDA_ARCH__ >= 890
  TW_EVERY(In, 2) {
    u32 pair;
    u16 halves[2];
    asm("mov.b32 {%0, %1}, %2;"
        : "=h"(halves[0]), "=h"(halves[1])
        : "r"(Bytes<In>::word(in, i, j)));
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;"
        : "=r"(pair)
        : "h"(halves[Bytes<In>::at(j) / 2]));
    out(i, j) = bitcast<f16>(u16(pair));
    out(i, j + 1) = bitcast<f16>(u16(pair >> 16));
  }
#else
  TW_EACH(In) out(i, j) = in(i, j);
#endif
}

} // namespace tw
