//===- Elements.cpp - Numbers, and their bytes in memory ------------------===//

#include "tilewright/Executor/Elements.h"
#include "SmallFloat.h"
#include "tilewright/System/Unaligned.h"

#include "llvm/Support/MathExtras.h"

#include <bit>
#include <cmath>
#include <cstring>

namespace tilewright::exec {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

float widenBF16(uint16_t bits) {
  return std::bit_cast<float>(static_cast<uint32_t>(bits) << 16);
}

/// A negative power is the exact one, rounded toward zero.
int64_t power(int64_t base, int64_t exponent, bool isSigned) {
  if (isSigned && exponent < 0 && base != 1 && base != -1)
    return 0;
  uint64_t result = 1, square = base;
  for (uint64_t rest = exponent; rest; rest >>= 1, square *= square)
    result *= rest & 1 ? square : 1;
  return static_cast<int64_t>(result);
}

double applyToReals(ScalarFunction function, double a, double b) {
  bool unordered = std::isunordered(a, b);
  switch (function) {
    using enum ScalarFunction;
  case Abs:
    return std::fabs(a);
  case Neg:
    return -a;
  case Relu:
    return a < 0 ? 0 : a;
  case Exp:
    return std::exp(a);
  case Log:
    return std::log(a);
  case Sqrt:
    return std::sqrt(a);
  case Rsqrt:
    return 1 / std::sqrt(a);
  case Recip:
    return 1 / a;
  case Add:
    return a + b;
  case Sub:
    return a - b;
  case Mul:
    return a * b;
  case Div:
    return a / b;
  case Max:
    return unordered ? a + b : std::max(a, b);
  case Min:
    return unordered ? a + b : std::min(a, b);
  case ExpDif:
    return std::exp(a - b);
  case Pow:
    return std::pow(a, b);
  case Fmod:
    return std::fmod(a, b);
  case Rem: {
    double rest = std::fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
  }
  case LeakyRelu:
    return a > 0 ? a : a * b;
  default:
    llvm_unreachable("not one step on real numbers");
  }
}

} // namespace

double roundToInteger(double value, Rounding rounding) {
  switch (rounding) {
  case Rounding::NearestEven:
    return std::nearbyint(value);
  case Rounding::NearestAway:
    return std::round(value);
  case Rounding::Down:
    return std::floor(value);
  case Rounding::Up:
    return std::ceil(value);
  case Rounding::TowardZero:
    return std::trunc(value);
  case Rounding::Odd:
    double below = std::floor(value);
    return below == value || std::fmod(below, 2) != 0 ? below : below + 1;
  }
  llvm_unreachable("unknown rounding");
}

Element::Element(Type type)
    : kind(type.isUnsignedInteger() || type.isInteger(1) ? Unsigned
           : type.isIntOrIndex()                         ? Signed
           : type.isF16()                                ? F16
           : type.isBF16()                               ? BF16
           : type.isF32()                                ? F32
           : type.isF64()                                ? F64
                                                         : Opaque),
      bits(type.isIndex()        ? 64
           : type.isIntOrFloat() ? type.getIntOrFloatBitWidth()
                                 : 8),
      format(kind == Opaque ? SmallFloat::of(type) : nullptr) {
  if (bits == 0 || bits > 64)
    kind = Opaque;
}

bool Element::isPair() const { return format && format->comesInPairs(); }

Number Element::load(const std::byte *address) const {
  switch (kind) {
  case F16:
    return {0, static_cast<double>(readUnaligned<_Float16>(address))};
  case BF16:
    return {0, widenBF16(readUnaligned<uint16_t>(address))};
  case F32:
    return {0, readUnaligned<float>(address)};
  case F64:
    return {0, readUnaligned<double>(address)};
  default:
    Number number;
    std::memcpy(&number.integer, address, bytes());
    return fit(number);
  }
}

void Element::store(std::byte *address, Number number) const {
  // One NaN for all keeps results the same from one machine to the next.
  double real = std::isnan(number.real) ? NAN : fit(number).real;
  switch (kind) {
  case F16:
    return writeUnaligned(address,
                          static_cast<_Float16>(static_cast<float>(real)));
  case BF16:
    return writeUnaligned<uint16_t>(
        address, std::bit_cast<uint32_t>(static_cast<float>(real)) >> 16);
  case F32:
    return writeUnaligned(address, static_cast<float>(real));
  case F64:
    return writeUnaligned(address, real);
  default:
    std::memcpy(address, &number.integer, bytes());
  }
}

void Element::storeArgument(std::byte *address, Number number) const {
  store(address, number);
  if (!isInteger() && !isOpaque() && std::isnan(number.real) &&
      std::signbit(number.real))
    address[bytes() - 1] |= std::byte{0x80};
}

void Element::loadFloats(const std::byte *address, int64_t count,
                         float *out) const {
  if (kind == F32) {
    std::memcpy(out, address, count * sizeof(float));
  } else if (kind == BF16) {
    for (int64_t i = 0; i < count; ++i)
      out[i] = widenBF16(readUnaligned<uint16_t>(address + 2 * i));
  } else if (format) {
    for (int64_t i = 0; i < count; ++i)
      out[i] = static_cast<float>(
          format->decode(std::to_integer<uint8_t>(address[i])));
  } else {
    for (int64_t i = 0; i < count; ++i)
      out[i] = static_cast<float>(load(address + i * bytes()).real);
  }
}

double Element::round(double value, Rounding rounding) const {
  if (kind == F64 || !std::isfinite(value) || value == 0)
    return value;
  if (kind == F32 && rounding == Rounding::NearestEven)
    return static_cast<float>(value);
  int fraction = kind == F16 ? 10 : kind == BF16 ? 7 : 23;
  int maxExponent = kind == F16 ? 15 : 127;
  int unit = std::max(std::ilogb(value), 1 - maxExponent) - fraction;
  double rounded =
      std::scalbn(roundToInteger(std::scalbn(value, -unit), rounding), unit);
  double largest = std::scalbn(2 - std::scalbn(1, -fraction), maxExponent);
  if (std::fabs(rounded) <= largest)
    return std::copysign(rounded, value);
  bool inward = rounding == Rounding::TowardZero || rounding == Rounding::Odd ||
                rounding == (value > 0 ? Rounding::Down : Rounding::Up);
  return std::copysign(inward ? largest : kInfinity, value);
}

Number Element::fit(Number number) const {
  if (kind == Signed)
    return {llvm::SignExtend64(number.integer, bits)};
  if (kind == Unsigned)
    return {static_cast<int64_t>(number.integer & llvm::maxUIntN(bits))};
  return kind == Opaque ? number
                        : Number{0, round(number.real, Rounding::NearestEven)};
}

Number Element::saturated(double value) const {
  if (format)
    return {format->encode(value, Rounding::NearestEven, true)};
  double largest =
      round(std::numeric_limits<double>::max(), Rounding::TowardZero);
  return fit({0, std::clamp(value, -largest, largest)});
}

std::partial_ordering Element::compare(Number a, Number b) const {
  if (kind == Unsigned)
    return static_cast<uint64_t>(a.integer) <=>
           static_cast<uint64_t>(b.integer);
  return kind == Signed ? a.integer <=> b.integer : a.real <=> b.real;
}

Number Element::lowest() const {
  return {kind == Signed ? llvm::minIntN(bits) : 0, -kInfinity};
}

Number Element::highest() const {
  return {kind == Signed || bits == 64
              ? llvm::maxIntN(bits)
              : static_cast<int64_t>(llvm::maxUIntN(bits)),
          kInfinity};
}

Number Element::convertFrom(Element source, Number number, Rounding rounding,
                            bool saturate) const {
  if (source.format && source.format == format)
    return number;
  if (source.format)
    number = {0, source.format->decode(number.integer)};
  if (!isInteger()) {
    double value = !source.isInteger() ? number.real
                   : source.kind == Signed
                       ? static_cast<double>(number.integer)
                       : static_cast<double>(uint64_t(number.integer));
    return format ? Number{format->encode(value, rounding, saturate)}
                  : Number{0, round(value, rounding)};
  }
  if (!source.isInteger()) {
    Element wide = *this;
    if (bits < 32)
      wide.kind = Signed, wide.bits = 32;
    double value = roundToInteger(number.real, rounding);
    if (value <= static_cast<double>(wide.lowest().integer))
      number = wide.lowest();
    else if (value >= static_cast<double>(wide.highest().integer))
      number = wide.highest();
    else
      number.integer = std::isnan(value) ? 0 : static_cast<int64_t>(value);
  }
  if (saturate)
    number.integer =
        std::clamp(number.integer, lowest().integer, highest().integer);
  return fit(number);
}

int64_t Element::applyToIntegers(ScalarFunction function, int64_t a,
                                 int64_t b) const {
  auto x = static_cast<uint64_t>(a), y = static_cast<uint64_t>(b);
  bool less = kind == Signed ? a < b : x < y;
  switch (function) {
    using enum ScalarFunction;
  case Abs:
    return kind == Signed && a < 0 ? static_cast<int64_t>(-x) : a;
  case Neg:
    return static_cast<int64_t>(-x);
  case Relu:
    return kind == Signed && a < 0 ? 0 : a;
  case Recip:
    return applyToIntegers(Div, 1, a);
  case Add:
    return static_cast<int64_t>(x + y);
  case Sub:
    return static_cast<int64_t>(x - y);
  case Mul:
    return static_cast<int64_t>(x * y);
  case Div:
    // Unused lanes may hold anything, so no divisor is an error.
    if (b == 0)
      return 0;
    if (kind == Unsigned)
      return static_cast<int64_t>(x / y);
    return b == -1 ? static_cast<int64_t>(-x) : a / b;
  case Max:
    return less ? b : a;
  case Min:
    return less ? a : b;
  case Pow:
    return power(a, b, kind == Signed);
  case Fmod:
    return applyToIntegers(Sub, a,
                           applyToIntegers(Mul, applyToIntegers(Div, a, b), b));
  case Rem: {
    int64_t rest = applyToIntegers(Fmod, a, b);
    return kind == Signed && rest != 0 && (rest < 0) != (b < 0) ? rest + b
                                                                : rest;
  }
  case Not:
    return ~a;
  case And:
    return a & b;
  case Or:
    return a | b;
  case Xor:
    return a ^ b;
  case Shl:
    return y < bits ? static_cast<int64_t>(x << y) : 0;
  case Shr:
    if (kind == Signed)
      return a >> std::min<uint64_t>(y, 63);
    return y < bits ? static_cast<int64_t>(x >> y) : 0;
  default:
    return a;
  }
}

Number Element::apply(ScalarFunction function, Number a, Number b,
                      Number c) const {
  using enum ScalarFunction;
  if (function == Copy)
    return fit(a);
  // The library takes two steps, and rounds after each.
  if (function == AddRelu)
    return apply(Relu, apply(Add, a, b), {});
  if (function == AddAdd || function == SubAdd)
    return apply(Add, apply(function == AddAdd ? Add : Sub, a, b), c);
  return fit(isInteger()
                 ? Number{applyToIntegers(function, a.integer, b.integer)}
                 : Number{0, applyToReals(function, a.real, b.real)});
}

} // namespace tilewright::exec
