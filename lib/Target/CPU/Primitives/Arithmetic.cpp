//===- Arithmetic.cpp - Functions that are a few instructions -------------===//

#include "Dispatch.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "Arithmetic.cpp"
#include <hwy/foreach_target.h>

#include "Lanes.h"

HWY_BEFORE_NAMESPACE();
namespace tilewright::cpu::HWY_NAMESPACE {
namespace {

using enum Function;

template <typename T>
Primitive comparison(Function function) {
  switch (function) {
  case Equal:
    return eachLane(Kind::I1, [](T a, T b) -> Truth { return a == b; });
  case NotEqual:
    return eachLane(Kind::I1, [](T a, T b) -> Truth { return a != b; });
  case Less:
    return eachLane(Kind::I1, [](T a, T b) -> Truth { return a < b; });
  case AtMost:
    return eachLane(Kind::I1, [](T a, T b) -> Truth { return a <= b; });
  default:
    return {};
  }
}

template <typename T>
Primitive selection(Kind kind) {
  return eachLane(kind, [](Truth flag, T a, T b) { return flag & 1 ? a : b; });
}

/// Unlike `/`, it does not trap.
template <typename I>
I quotient(I a, I b) {
  return b == 0 ? 0 : b == -1 ? -static_cast<uint64_t>(a) : a / b;
}
template <typename I>
I rest(I a, I b) {
  return b == 0 ? a : b == -1 ? 0 : a % b;
}

/// A negative power is the exact one, rounded toward zero.
template <typename I>
I power(I base, I exponent) {
  if (exponent < 0 && base != 1 && base != -1)
    return 0;
  uint64_t result = 1, square = std::make_unsigned_t<I>(base);
  for (std::make_unsigned_t<I> bits = exponent; bits; bits >>= 1) {
    result *= bits & 1 ? square : 1;
    square *= square;
  }
  return result;
}

template <typename I>
Primitive onIntegers(Function function, Kind kind) {
  using U = std::make_unsigned_t<I>;
  constexpr U bits = 8 * sizeof(I), poison = -1;
  switch (function) {
  case Select:
    return selection<I>(kind);
  case Add:
    return eachLane(kind, [](U a, U b) -> U { return a + b; });
  case Sub:
    return eachLane(kind, [](U a, U b) -> U { return a - b; });
  case Mul:
    return eachLane(kind, [](U a, U b) -> U { return uint64_t(a) * b; });
  case MulHigh:
    return eachLane(kind,
                    [](I a, I b) -> I { return __int128(a) * b >> bits; });
  case MulHighU:
    return eachLane(kind,
                    [](U a, U b) -> U { return __uint128_t(a) * b >> bits; });
  case Div:
    return eachLane(kind, [](I a, I b) { return quotient(a, b); });
  case Rem:
    return eachLane(kind, [](I a, I b) { return rest(a, b); });
  case DivU:
    return eachLane(kind, [](U a, U b) -> U { return b ? a / b : 0; });
  case RemU:
    return eachLane(kind, [](U a, U b) -> U { return b ? a % b : a; });
  case FloorDiv:
    return eachLane(kind, [](I a, I b) -> I {
      return quotient(a, b) - (rest(a, b) && (a < 0) != (b < 0));
    });
  case CeilDiv:
    return eachLane(kind, [](I a, I b) -> I {
      return quotient(a, b) + (rest(a, b) && (a < 0) == (b < 0));
    });
  case CeilDivU:
    return eachLane(kind,
                    [](U a, U b) -> U { return a && b ? (a - 1) / b + 1 : 0; });
  case Pow:
    return eachLane(kind, [](I a, I b) { return power(a, b); });
  case Abs:
    return eachLane(kind, [](I a) -> U { return a < 0 ? -U(a) : U(a); });
  case Max:
    return eachLane(kind, [](I a, I b) { return a < b ? b : a; });
  case Min:
    return eachLane(kind, [](I a, I b) { return a < b ? a : b; });
  case MaxU:
    return eachLane(kind, [](U a, U b) { return a < b ? b : a; });
  case MinU:
    return eachLane(kind, [](U a, U b) { return a < b ? a : b; });
  case And:
    return eachLane(kind, [](U a, U b) -> U { return a & b; });
  case Or:
    return eachLane(kind, [](U a, U b) -> U { return a | b; });
  case Xor:
    return eachLane(kind, [](U a, U b) -> U { return a ^ b; });
  case Shl:
    return eachLane(kind,
                    [](U a, U b) -> U { return b < bits ? a << b : poison; });
  case Shr:
    return eachLane(kind,
                    [](I a, U b) -> U { return b < bits ? a >> b : poison; });
  case ShrU:
    return eachLane(kind,
                    [](U a, U b) -> U { return b < bits ? a >> b : poison; });
  case LessU:
    return comparison<U>(Less);
  case AtMostU:
    return comparison<U>(AtMost);
  default:
    return comparison<I>(function);
  }
}

template <typename R>
Primitive onReals(Function function, Kind kind) {
  using Bits = hwy::MakeUnsigned<R>;
  switch (function) {
  case Select:
    return selection<Bits>(kind);
  case Add:
    return eachLane(kind, [](R a, R b) { return a + b; });
  case Sub:
    return eachLane(kind, [](R a, R b) { return a - b; });
  case Mul:
    return eachLane</*IsProduct=*/true>(kind, [](R a, R b) { return a * b; });
  case Div:
    return eachLane(kind, [](R a, R b) { return a / b; });
  case Rem:
    return eachLane(kind, [](R a, R b) { return std::fmod(a, b); });
  case Fma:
    return eachLane(kind, [](R a, R b, R c) { return std::fma(a, b, c); });
  case Neg:
    return eachLane(kind, [](R a) { return -a; });
  case Abs:
    return eachLane(kind, [](R a) { return std::fabs(a); });
  case CopySign:
    return eachLane(kind, [](R a, R b) { return std::copysign(a, b); });
  // Taken both ways round, a choice differs only between zeros, and for a NaN.
  // Combining the two orders the zeros, and keeps the NaN.
  case Min:
    return eachLane(kind, [](R a, R b) {
      return std::bit_cast<Bits>(a < b ? a : b) |
             std::bit_cast<Bits>(b < a ? b : a);
    });
  case Max:
    return eachLane(kind, [](R a, R b) {
      a = -a, b = -b;
      return -std::bit_cast<R>(std::bit_cast<Bits>(a < b ? a : b) |
                               std::bit_cast<Bits>(b < a ? b : a));
    });
  case MaxNumber:
    return eachLane(kind, [](R a, R b) { return std::fmax(a, b); });
  case MinNumber:
    return eachLane(kind, [](R a, R b) { return std::fmin(a, b); });
  case Sqrt:
    return eachLane(kind, [](R a) { return std::sqrt(a); });
  case Rsqrt:
    return eachLane(kind, [](R a) { return 1 / std::sqrt(a); });
  case Floor:
    return eachLane(kind, [](R a) { return std::floor(a); });
  case Ceil:
    return eachLane(kind, [](R a) { return std::ceil(a); });
  case Round:
    return eachLane(kind, [](R a) { return std::round(a); });
  case RoundEven:
    return eachLane(kind, [](R a) { return std::nearbyint(a); });
  case Trunc:
    return eachLane(kind, [](R a) { return std::trunc(a); });
  case Unordered:
    return eachLane(Kind::I1,
                    [](R a, R b) -> Truth { return std::isunordered(a, b); });
  case LessOrGreater:
    return eachLane(Kind::I1,
                    [](R a, R b) -> Truth { return std::islessgreater(a, b); });
  default:
    return comparison<R>(function);
  }
}

Primitive find(Function function, Kind kind) {
  // NOLINTBEGIN(bugprone-branch-clone): the types differ.
  switch (kind) {
  case Kind::I1:
  case Kind::I8:
  case Kind::E4M3:
  case Kind::E5M2:
    return onIntegers<int8_t>(function, kind);
  case Kind::I16:
  case Kind::F16:
  case Kind::BF16:
    return onIntegers<int16_t>(function, kind);
  case Kind::I32:
    return onIntegers<int32_t>(function, kind);
  case Kind::I64:
    return onIntegers<int64_t>(function, kind);
  case Kind::F32:
    return onReals<float>(function, kind);
  case Kind::F64:
    return onReals<double>(function, kind);
  }
  // NOLINTEND(bugprone-branch-clone)
  return {};
}

} // namespace
} // namespace tilewright::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tilewright::cpu {

Primitive findArithmetic(Function function, Kind kind, InstructionSet set) {
  return TILEWRIGHT_VERSION(find, set)(function, kind);
}

} // namespace tilewright::cpu
#endif
