//===- Math.cpp - Transcendental functions --------------------------------===//
//
// Each has a vector form that is accurate over some range. Lanes outside it,
// NaN among them, are computed again by the C library.
//
//===----------------------------------------------------------------------===//

#include "Dispatch.h"

#include <cmath>
#include <limits>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "Math.cpp"
#include <hwy/foreach_target.h>

#include "Lanes.h"

#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace tilewright::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// The vector forms for one type.
template <typename R>
struct Forms {
  using D = hn::CappedTag<R, kGroup>;
  using V = hn::Vec<D>;
  using Bits = hn::RebindToUnsigned<D>;
  static constexpr bool kSingle = sizeof(R) == sizeof(float);
  static constexpr int kFractionBits = std::numeric_limits<R>::digits - 1;

  static HWY_INLINE V all(R value) { return hn::Set(D(), value); }

  /// The lowest power comes first. Two chains halve the latency.
  template <size_t Terms>
  static HWY_INLINE V polynomial(V x, const R (&terms)[Terms]) {
    V square = hn::Mul(x, x);
    V high = all(terms[Terms - 1]), low = all(terms[Terms - 2]);
    HWY_UNROLL(16)
    for (size_t n = Terms - 2; n > 0; --n) {
      V next = hn::MulAdd(high, square, all(terms[n - 1]));
      high = low;
      low = next;
    }
    return hn::MulAdd(high, x, low);
  }

  static HWY_INLINE V exp2(V x) {
    // The sum's last bits are the nearest integer, with the exponent's bias.
    V shift = all(R(3ULL << (kFractionBits - 1)) +
                  (std::numeric_limits<R>::max_exponent - 1));
    V sum = hn::Add(x, shift), fraction = hn::Sub(x, hn::Sub(sum, shift));
    V scale = hn::BitCast(
        D(), hn::ShiftLeft<kFractionBits>(hn::BitCast(Bits(), sum)));
    return hn::Mul(
        scale, hn::Exp(D(), hn::Mul(fraction, all(std::numbers::ln2_v<R>))));
  }

  /// `x` less so many quarter turns, which are fewer than 2^15. All but the
  /// last part of a quarter turn are short enough to multiply exactly.
  static HWY_INLINE V lessQuarters(V x, V quarters) {
    auto less = [&](auto... parts) HWY_ATTR {
      ((x = hn::NegMulAdd(quarters, all(parts), x)), ...);
      return x;
    };
    if constexpr (kSingle)
      return less(0x1.92p+0, 0x1.fbp-12, 0x1.51p-22, 0x1.0bp-34,
                  0x1.184698p-44);
    else
      return less(0x1.921fb5444p+0, 0x1.68c234c4cp-39, 0x1.98a2e03707345p-77);
  }

  /// The sine of `x` plus `Lead` quarter turns. Highway's is a single
  /// polynomial, whose peaks miss 1. These are Taylor's, about the nearest
  /// zero or peak.
  template <int Lead>
  static HWY_INLINE V wave(V x) {
    // The sum's last bits are the nearest integer.
    V shift = all(R(3ULL << (kFractionBits - 1)));
    V sum = hn::MulAdd(x, all(2 * std::numbers::inv_pi_v<R>), shift);
    V rest = lessQuarters(x, hn::Sub(sum, shift)), square = hn::Mul(rest, rest);
    V odd, even;
    if constexpr (kSingle) {
      odd = polynomial(square, {-1. / 6, 1. / 120, -1. / 5040, 1. / 362880});
      even = polynomial(
          square, {-1. / 2, 1. / 24, -1. / 720, 1. / 40320, -1. / 3628800});
    } else {
      odd = polynomial(square, {-1. / 6, 1. / 120, -1. / 5040, 1. / 362880,
                                -1. / 39916800, 1. / 6227020800,
                                -1. / 1307674368000, 1. / 355687428096000});
      even = polynomial(square, {-1. / 2, 1. / 24, -1. / 720, 1. / 40320,
                                 -1. / 3628800, 1. / 479001600,
                                 -1. / 87178291200, 1. / 20922789888000});
    }
    auto quarter = hn::Add(hn::BitCast(Bits(), sum), hn::Set(Bits(), Lead));
    V size = hn::IfThenElse(
        hn::RebindMask(D(), hn::TestBit(quarter, hn::Set(Bits(), 1))),
        hn::MulAdd(square, even, all(1)),
        hn::MulAdd(hn::Mul(rest, square), odd, rest));
    auto sign = hn::ShiftLeft<8 * sizeof(R) - 1>(hn::ShiftRight<1>(quarter));
    return hn::Xor(size, hn::BitCast(D(), sign));
  }

  /// A zero keeps its sign.
  static HWY_INLINE V sin(V x) {
    return hn::IfThenElse(hn::Eq(x, all(0)), x, wave<0>(x));
  }
  static HWY_INLINE V cos(V x) { return wave<1>(x); }

  // Programs count on e and on an eighth of a turn, which Highway's forms miss.

  static HWY_INLINE V exp(V x) {
    V power = hn::Exp(D(), x);
    return kSingle ? power
                   : hn::IfThenElse(hn::Eq(x, all(1)),
                                    all(std::numbers::e_v<R>), power);
  }

  static HWY_INLINE V atan(V x) {
    return hn::IfThenElse(hn::Eq(hn::Abs(x), all(1)),
                          hn::Mul(x, all(std::numbers::pi_v<R> / 4)),
                          hn::Atan(D(), x));
  }

  static HWY_INLINE V atan2(V y, V x) {
    V angle = atan(hn::Div(y, x)),
      half = hn::CopySignToAbs(all(std::numbers::pi_v<R>), y);
    return hn::IfThenElse(hn::Lt(x, all(0)), hn::Add(angle, half), angle);
  }

  static HWY_INLINE V cosh(V x) {
    V grown = hn::Exp(D(), hn::Abs(x));
    return hn::MulAdd(grown, all(0.5), hn::Div(all(0.5), grown));
  }

  /// Below it erf is the smaller, and above it erfc. The terms of both are
  /// Chebyshev interpolants.
  static constexpr R kErfMiddle = 0.5;

  /// `erf(x) / x` is a polynomial in `x * x`.
  static HWY_INLINE V erfNearZero(V x) {
    V square = hn::Mul(x, x);
    if constexpr (kSingle)
      return hn::Mul(x,
                     polynomial(square, {1.12837917, -0.37612609, 0.112828314,
                                         -0.0267577327, 0.00471908257}));
    else
      return hn::Mul(
          x, polynomial(square, {1.1283791670955126, -0.37612638903183474,
                                 0.11283791670925353, -0.026866170632887929,
                                 0.00522397737302147, -8.5482977536749669e-4,
                                 1.2053335124353741e-4, -1.484584925970787e-5,
                                 1.4725865480556744e-6}));
  }

  /// `erfc(x) exp(x * x) (x + 3)` is a polynomial in `(x - 3) / (x + 3)`.
  static HWY_INLINE V scaledErfc(V x) {
    V sum = hn::Add(x, all(3)), ratio = hn::Div(hn::Sub(x, all(3)), sum);
    if constexpr (kSingle)
      return hn::Div(
          polynomial(ratio, {1.07400692, -0.883394369, 0.590226508,
                             -0.310470297, 0.119558077, -0.0267923501,
                             -0.00137559038, 0.00286957642, -2.43487745e-4}),
          sum);
    else
      return hn::Div(
          polynomial(ratio, {1.0740069070883397,     -0.88339445316988348,
                             0.59022835710410859,    -0.31046726190058682,
                             0.11952776128686647,    -0.026827234623706527,
                             -0.0012124166168948631, 0.0030340619865039558,
                             -5.4830981958454106e-4, -2.7677768810483912e-4,
                             1.0756240088019404e-4,  3.0397118154486666e-5,
                             -1.7474571627297946e-5, -4.7448383726085036e-6,
                             2.7763418488968509e-6,  9.8714428667319464e-7,
                             -4.2630044642090224e-7, -2.1399094459518543e-7,
                             6.3561027828872722e-8,  3.1958298352767329e-8,
                             -8.9029656804196673e-9}),
          sum);
  }

  static HWY_INLINE V erf(V x) {
    // Past the limit it rounds to 1, and subnormals would be slow.
    V size = hn::Min(hn::Abs(x), all(6));
    V far = hn::NegMulAdd(hn::Exp(D(), hn::Neg(hn::Mul(size, size))),
                          scaledErfc(size), all(1));
    return hn::CopySignToAbs(
        hn::IfThenElse(hn::Lt(size, all(kErfMiddle)), erfNearZero(size), far),
        x);
  }

  static HWY_INLINE V erfc(V x) {
    // Past the limit it rounds to 0.
    V size = hn::Min(hn::Abs(x), all(kSingle ? 10.1 : 27.3));
    // The exponential would magnify what the square loses. The square of the
    // upper half of the bits is exact, which recovers that without an FMA.
    constexpr int half = kFractionBits / 2 + 1;
    V upper = hn::BitCast(D(), hn::ShiftLeft<half>(hn::ShiftRight<half>(
                                   hn::BitCast(Bits(), size))));
    V square = hn::Mul(size, size);
    V lost = hn::MulAdd(hn::Sub(size, upper), hn::Add(size, upper),
                        hn::MulSub(upper, upper, square));
    V scaled = scaledErfc(size);
    V far = hn::Mul(hn::Exp(D(), hn::Neg(square)),
                    hn::NegMulAdd(scaled, lost, scaled));
    return hn::IfThenElse(
        hn::Lt(size, all(kErfMiddle)), hn::Sub(all(1), erfNearZero(x)),
        hn::IfThenElse(hn::Lt(x, all(0)), hn::Sub(all(2), far), far));
  }
};

/// The closed range in which a vector form serves.
template <typename R>
struct Range {
  R lowest, highest;
};

/// A function that is `Vector` where its operands' `Key` is in the range, and
/// elsewhere `Exact`. There is an `Index` for each operand.
template <typename R, Range<R> Fast, typename Key, typename Vector,
          typename Exact, size_t... Index>
struct Approximation {
  static HWY_INLINE void row(std::byte *out, const Stream *in, int64_t groups) {
    typename Forms<R>::D d;
    auto *results = reinterpret_cast<R *>(out);
    Stream streams[] = {in[Index]...};
    for (; groups;
         --groups, ((streams[Index].data += streams[Index].step), ...))
      for (size_t n = 0; n < kGroup; n += hn::Lanes(d), results += hn::Lanes(d))
        store(results,
              hn::LoadU(d, reinterpret_cast<const R *>(streams[Index].data) +
                               n)...);
  }

  /// It takes a whole vector, so that a scalar gets the bits that a tile would.
  static uint64_t single(uint64_t a, uint64_t b, uint64_t c) {
    std::array words = {a, b, c};
    R results[kGroup];
    store(results, Forms<R>::all(readUnaligned<R>(
                       reinterpret_cast<std::byte *>(&words[Index])))...);
    return std::bit_cast<hwy::MakeUnsigned<R>>(results[0]);
  }

private:
  static HWY_INLINE void store(R *results, auto... x) {
    typename Forms<R>::D d;
    auto key = Key()(x...);
    auto inRange = hn::And(hn::Ge(key, hn::Set(d, Fast.lowest)),
                           hn::Le(key, hn::Set(d, Fast.highest)));
    // Highway's portable target would convert a NaN to an integer.
    hn::StoreU(Vector()(d, hn::IfThenElseZero(inRange, x)...), d, results);
    if (HWY_LIKELY(hn::AllTrue(d, inRange)))
      return;
    R keys[kGroup], operands[sizeof...(Index)][kGroup];
    hn::StoreU(key, d, keys);
    (hn::StoreU(x, d, operands[Index]), ...);
    HWY_UNROLL(1)
    for (size_t k = 0; k < hn::Lanes(d); ++k)
      if (!(keys[k] >= Fast.lowest && keys[k] <= Fast.highest))
        results[k] = Exact()(operands[Index][k]...);
  }
};

template <typename R, Range<R> Fast, size_t... Index, typename Key,
          typename Vector, typename Exact>
Primitive approximate(Kind kind, Key, Vector, Exact) {
  using Code = Approximation<R, Fast, Key, Vector, Exact, Index...>;
  return {Code::single,
          eachRow<sizeof...(Index), Code::row>,
          kind,
          sizeof...(Index),
          {sizeof(R), sizeof(R)}};
}

/// `std::NAME`, which is `VECTOR` of `x` from `LOWEST` to `HIGHEST`.
#define APPROXIMATE(NAME, LOWEST, HIGHEST, VECTOR)                             \
  approximate<R, Range<R>{LOWEST, HIGHEST}, 0>(                                \
      kind, [](V x) HWY_ATTR { return x; },                                    \
      [](D d, V x) HWY_ATTR { return VECTOR; },                                \
      [](R x) { return std::NAME(x); })

template <typename R>
Primitive onReals(Function function, Kind kind) {
  using enum Function;
  using F = Forms<R>;
  using D = F::D;
  using V = F::V;
  using Limits = std::numeric_limits<R>;
  constexpr R infinity = Limits::infinity(), least = Limits::denorm_min();
  constexpr R largest = Limits::max(), belowOne = 1 - Limits::epsilon();
  constexpr R exponent = F::kSingle ? 88 : 706, angle = 39000;
  switch (function) {
  case Exp:
    return APPROXIMATE(exp, -infinity, exponent, F::exp(x));
  case Exp2:
    return APPROXIMATE(exp2, Limits::min_exponent, Limits::max_exponent - 1,
                       F::exp2(x));
  case Expm1:
    return APPROXIMATE(expm1, -infinity, exponent,
                       hn::CopySign(hn::Expm1(d, x), x));
  case Log:
    return APPROXIMATE(log, least, largest, hn::Log(d, x));
  case Log1p:
    return APPROXIMATE(log1p, -belowOne, largest, hn::Log1p(d, x));
  case Sin:
    return APPROXIMATE(sin, -angle, angle, F::sin(x));
  case Cos:
    return APPROXIMATE(cos, -angle, angle, F::cos(x));
  case Tan:
    return APPROXIMATE(tan, -angle, angle, hn::Div(F::sin(x), F::cos(x)));
  case Asin:
    return APPROXIMATE(asin, -1, 1, hn::Asin(d, x));
  case Acos:
    return APPROXIMATE(acos, -1, 1, hn::Acos(d, x));
  case Atan:
    return APPROXIMATE(atan, -largest, largest, F::atan(x));
  case Atan2:
    return approximate<R, Range<R>{Limits::min(), largest}, 0, 1>(
        kind, [](V y, V x) HWY_ATTR { return hn::Abs(hn::Div(y, x)); },
        [](D, V y, V x) HWY_ATTR { return F::atan2(y, x); },
        [](R y, R x) { return std::atan2(y, x); });
  case Sinh:
    return APPROXIMATE(sinh, -exponent, exponent, hn::Sinh(d, x));
  case Cosh:
    return APPROXIMATE(cosh, -exponent, exponent, F::cosh(x));
  case Tanh:
    return APPROXIMATE(tanh, -infinity, infinity, hn::Tanh(d, x));
  case Asinh:
    return APPROXIMATE(asinh, -largest, largest, hn::Asinh(d, x));
  case Acosh:
    return APPROXIMATE(acosh, 1, largest, hn::Acosh(d, x));
  case Atanh:
    return APPROXIMATE(atanh, -belowOne, belowOne, hn::Atanh(d, x));
  case Erf:
    return APPROXIMATE(erf, -infinity, infinity, F::erf(x));
  case Erfc:
    return APPROXIMATE(erfc, -infinity, infinity, F::erfc(x));
  // Programs count on these being exact where they can be, as in `log10(1000)`.
  case Log2:
    return eachLane(kind, [](R a) { return std::log2(a); });
  case Log10:
    return eachLane(kind, [](R a) { return std::log10(a); });
  case Cbrt:
    // In its own type, the C library's root of a cube may be off by a last bit.
    return eachLane(
        kind, [](R a) -> R { return std::cbrt(static_cast<long double>(a)); });
  case Pow:
    return eachLane(kind, [](R a, R b) { return std::pow(a, b); });
  default:
    return {};
  }
}

#undef APPROXIMATE

Primitive find(Function function, Kind kind) {
  return kind == Kind::F32 ? onReals<float>(function, kind)
                           : onReals<double>(function, kind);
}

} // namespace
} // namespace tilewright::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tilewright::cpu {

Primitive findMath(Function function, Kind kind, InstructionSet set) {
  return TILEWRIGHT_VERSION(find, set)(function, kind);
}

} // namespace tilewright::cpu
#endif
