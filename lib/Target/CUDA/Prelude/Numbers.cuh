// Element types, and conversions between them.

namespace tw {

#define TW_FN __device__ __forceinline__
#define TW_HOST_FN __host__ __device__ __forceinline__
#define TW_UNROLL _Pragma("unroll")

using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;

template <class A, class B>
constexpr bool same = false;
template <class A>
constexpr bool same<A, A> = true;

template <class To, class From>
TW_FN To bitcast(From from) {
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

// Arithmetic on a 16-bit float happens in f32, and is rounded once.
template <bool Brain>
struct Half {
  u16 bits;

  Half() = default;
  TW_FN explicit Half(float x) {
    if constexpr (Brain)
      asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    else
      asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  }
  TW_FN operator float() const {
    float x = __uint_as_float(u32(bits) << 16);
    if constexpr (!Brain)
      asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
  }
};
using f16 = Half<false>;
using bf16 = Half<true>;

// An 8-bit float. What is too large becomes the code after the largest, which
// is NaN with three bits of fraction, and infinity with two.
template <int Fraction>
struct Quarter {
  u8 bits;
  Quarter() = default;
  TW_FN explicit Quarter(float x) {
    constexpr u32 kBias = (1 << (6 - Fraction)) - 1, kDropped = 23 - Fraction;
    constexpr u32 kBeyond = Fraction == 3 ? 0x7f : 0x7c;
    // Next to this, floats lie as far apart as the subnormal numbers do.
    constexpr u32 kRounder = (128 - kBias + kDropped) << 23;
    u32 size = __float_as_uint(fabsf(x));
    u32 normal = (size - ((127 - kBias) << 23) + (1 << (kDropped - 1)) - 1 +
                  (size >> kDropped & 1)) >>
                 kDropped;
    u32 subnormal =
        __float_as_uint(fabsf(x) + __uint_as_float(kRounder)) - kRounder;
    u32 code = x != x                       ? 0x7f
               : size < (128 - kBias) << 23 ? subnormal
                                            : min(normal, kBeyond);
    bits = code | __float_as_uint(x) >> 31 << 7;
  }
  TW_FN operator float() const {
    if constexpr (Fraction == 2)
      return bitcast<f16>(u16(bits << 8));
    float x = bitcast<f16>(u16((bits & 0x80) << 8 | (bits & 0x7f) << 7));
    return (bits & 0x7f) == 0x7f ? __uint_as_float(0x7fc00000) : 256 * x;
  }
};
using e4m3 = Quarter<3>;
using e5m2 = Quarter<2>;

template <class T>
constexpr bool isNarrow =
    same<T, f16> || same<T, bf16> || same<T, e4m3> || same<T, e5m2>;
template <class T>
constexpr bool isReal = isNarrow<T> || same<T, float> || same<T, double>;

template <class T>
TW_FN T highest() {
  if constexpr (isReal<T>)
    return T(__uint_as_float(0x7f800000));
  else
    return T(-1) > 0 ? T(-1) : T(~0ULL >> (65 - 8 * sizeof(T)));
}
template <class T>
TW_FN T lowest() {
  if constexpr (isReal<T>)
    return T(-highest<float>());
  else
    return T(~highest<T>());
}

// Each of these rounds its own result, and never becomes part of an FMA.
TW_FN float add(float a, float b) { return __fadd_rn(a, b); }
TW_FN double add(double a, double b) { return __dadd_rn(a, b); }
TW_FN float subtract(float a, float b) { return __fsub_rn(a, b); }
TW_FN double subtract(double a, double b) { return __dsub_rn(a, b); }
TW_FN float multiply(float a, float b) { return __fmul_rn(a, b); }
TW_FN double multiply(double a, double b) { return __dmul_rn(a, b); }

// These two give NaN if either operand is NaN.
template <class T>
TW_FN T maximum(T a, T b) {
  if constexpr (same<T, float>)
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  else if (a == a && !(a >= b))
    a = b;
  return a;
}
template <class T>
TW_FN T minimum(T a, T b) {
  if constexpr (same<T, float>)
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  else if (a == a && !(a <= b))
    a = b;
  return a;
}

// Within two units in the last place, and with no slow path.
TW_FN float fastDivide(float a, float b) {
  asm("div.full.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
// A divisor or a result below the least normal number counts as zero.
TW_FN float fastReciprocal(float a) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(a));
  return a;
}
// Results below the least normal number are zero.
TW_FN float fastExp2(float a) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(a));
  return a;
}
TW_FN float fastExp(float a) { return fastExp2(a * 1.4426950408889634F); }
TW_FN float fastSqrt(float a) {
  asm("sqrt.approx.f32 %0, %0;" : "+f"(a));
  return a;
}

// The toolkit's forms of the next three may miss by a last bit even where the
// result is a whole number, on which programs count.
template <class T>
TW_FN T binaryLog(T x) {
  int exponent;
  return frexp(x, &exponent) == T(0.5) ? T(exponent - 1) : log2(x);
}
template <class T>
TW_FN T decimalLog(T x) {
  T result = log10(x), whole = rint(result);
  if (!(fabs(result - whole) < T(1e-5) && fabs(whole) <= 22))
    return result;
  double power = 1;
  for (int n = int(fabs(whole)); n > 0; --n)
    power *= 10;
  return x == T(whole < 0 ? 1 / power : power) ? whole : result;
}
template <class T>
TW_FN T realPower(T base, T exponent) {
  T result = pow(base, exponent);
  if (exponent != rint(exponent) || !(fabs(exponent) < 4096))
    return result;
  if (int scale; fabs(frexp(base, &scale)) == T(0.5))
    return copysign(ldexp(T(1), (scale - 1) * int(exponent)), result);
  // Below this, the error is less than a half.
  constexpr T kSure = same<T, float> ? 0x1p20 : 0x1p49;
  bool isWhole = base == rint(base) && exponent >= 0 && fabs(result) < kSure;
  return isWhole ? rint(result) : result;
}

// Unused lanes may hold anything, so no divisor may be undefined behaviour.
template <class T>
TW_HOST_FN T divide(T a, T b) {
  return b == 0 ? T(0) : T(-1) < 0 && b == T(-1) ? T(0 - u64(a)) : T(a / b);
}
template <class T>
TW_HOST_FN T remainder(T a, T b) {
  return T(u64(a) - u64(divide(a, b)) * u64(b));
}
template <class T>
TW_HOST_FN T floorDivide(T a, T b) {
  return divide(a, b) - (remainder(a, b) != 0 && (a < 0) != (b < 0));
}
template <class T>
TW_HOST_FN T ceilDivide(T a, T b) {
  return divide(a, b) + (remainder(a, b) != 0 && (a < 0) == (b < 0));
}

// A negative power is the exact one, rounded toward zero.
template <class T>
TW_FN T power(T base, T exponent) {
  if (exponent < 0)
    return base == 1 || base == -1 ? (exponent & 1 ? base : T(1)) : T(0);
  u64 result = 1;
  for (u64 square = base; exponent; exponent >>= 1, square *= square)
    result *= exponent & 1 ? square : 1;
  return T(result);
}

enum Rounding { nearesteven, nearestaway, down, up, towardzero, odd };

// Rounds to a narrower float, starting from the nearest. `Bits` is as wide.
template <class To, class Bits, Rounding Mode, class From>
TW_FN To narrow(From x) {
  To nearest = To(x);
  if (Mode == nearesteven || !(From(nearest) < x || From(nearest) > x))
    return nearest;
  Bits inner = bitcast<Bits>(nearest) - (fabs(From(nearest)) > fabs(x));
  To small = bitcast<To>(inner), large = bitcast<To>(Bits(inner + 1));
  if (Mode == nearestaway)
    return x - From(small) == From(large) - x ? large : nearest;
  bool outward = Mode == odd ? !(inner & 1) : Mode == (x > 0 ? up : down);
  return outward ? large : small;
}

template <Rounding Mode, class T>
TW_FN T roundToInteger(T x) {
  if (Mode == odd)
    return floor(x) == x || fmod(floor(x), T(2)) != 0 ? floor(x) : ceil(x);
  return Mode == nearesteven   ? rint(x)
         : Mode == nearestaway ? round(x)
         : Mode == down        ? floor(x)
         : Mode == up          ? ceil(x)
                               : trunc(x);
}

// Without `Saturate`, integers narrower than 32 bits wrap.
template <class To, Rounding Mode, bool Saturate, class From>
TW_FN To convert(From x) {
  if constexpr (isNarrow<From>) {
    return convert<To, Mode, Saturate>(float(x));
  } else if constexpr (isNarrow<To>) {
    return narrow<To, decltype(To::bits), Mode>(convert<float, odd, false>(x));
  } else if constexpr (same<To, float> && sizeof(From) > 2 &&
                       !same<From, float> && Mode != nearesteven) {
    return narrow<float, u32, Mode>(double(x));
  } else if constexpr (isReal<To>) {
    return To(x);
  } else if constexpr (isReal<From> && sizeof(To) < 4) {
    return convert<To, Mode, Saturate>(convert<i32, Mode, true>(x));
  } else if constexpr (same<From, float> && same<To, i32> &&
                       Mode == towardzero) {
    // The instruction itself saturates, and gives 0 for NaN.
    return __float2int_rz(x);
  } else if constexpr (same<From, float> && same<To, i64> &&
                       Mode == towardzero) {
    return x == x ? __float2ll_rz(x) : 0;
  } else if constexpr (isReal<From>) {
    x = roundToInteger<Mode>(x);
    return x != x                     ? To(0)
           : x >= From(highest<To>()) ? highest<To>()
           : x <= From(lowest<To>())  ? lowest<To>()
                                      : To(x);
  } else if constexpr (Saturate && sizeof(To) < 8) {
    return To(minimum<i64>(maximum<i64>(x, lowest<To>()), highest<To>()));
  } else {
    return To(x);
  }
}

} // namespace tw
