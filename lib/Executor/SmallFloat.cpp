//===- SmallFloat.cpp - Floats of 8 and 4 bits ----------------------------===//

#include "SmallFloat.h"
#include "tilewright/Dialect/PTO/PTODialect.h"

#include "llvm/ADT/APFloat.h"

#include <cmath>

namespace tilewright::exec {
namespace {

std::vector<double> tabulate(unsigned bits,
                             function_ref<double(unsigned)> decode) {
  std::vector<double> values(size_t(1) << bits);
  for (auto [code, value] : llvm::enumerate(values))
    value = decode(code);
  return values;
}

std::vector<double> tabulate(const llvm::fltSemantics &semantics) {
  unsigned bits = APFloat::getSizeInBits(semantics);
  return tabulate(bits, [&](unsigned code) {
    APFloat value(semantics, APInt(bits, code));
    return value.isNaN() ? NAN : value.convertToDouble();
  });
}

/// After the sign, a prefix says how many bits the exponent has, so that values
/// near 1 keep the most precision. The exponent is a sign and a magnitude whose
/// leading one is left out.
///
///   0000 mmm    2 to the power of (mmm - 23)
///   0001 mmm    001 e mmm    01 ee mmm    10 eee mm    11 eeee m
double decodeHiF8(unsigned code) {
  constexpr unsigned kNaN = 0x80, kInfinity = 0x6f;
  double sign = code & 0x80 ? -1 : 1;
  unsigned rest = code & 0x7f;
  if (code == kNaN)
    return NAN;
  if (rest == kInfinity)
    return sign * INFINITY;
  if (rest < 8)
    return rest ? std::ldexp(sign, static_cast<int>(rest) - 23) : 0;
  unsigned exponentBits = rest < 32 ? rest >> 4 : (rest >> 5) + 1;
  unsigned fractionBits = std::min(3U, 5 - exponentBits);
  unsigned one = 1U << fractionBits, lead = (1U << exponentBits) / 2;
  unsigned field = (rest >> fractionBits) % (1U << exponentBits);
  auto exponent = static_cast<int>(field | lead);
  return std::ldexp(sign * (one + rest % one) / one,
                    field & lead ? -exponent : exponent);
}

/// With one bit of exponent, the values are evenly spaced.
double decodeE1M2(unsigned code) {
  return (code & 8 ? -0.25 : 0.25) * (code & 7);
}

} // namespace

const SmallFloat *SmallFloat::of(Type type) {
  static const SmallFloat e4m3(tabulate(APFloat::Float8E4M3FN()), 480),
      e5m2(tabulate(APFloat::Float8E5M2()), 0x1p16),
      e8m0(tabulate(APFloat::Float8E8M0FNU()), 0x1p128),
      hif8(tabulate(8, decodeHiF8), 0x1.8p15, /*tiesAway=*/true),
      e2m1(tabulate(APFloat::Float4E2M1FN()), 8),
      e1m2(tabulate(4, decodeE1M2), 2);
  return isa<Float8E4M3FNType>(type)    ? &e4m3
         : isa<Float8E5M2Type>(type)    ? &e5m2
         : isa<pto::F8E8M0Type>(type)   ? &e8m0
         : isa<pto::HiF8Type>(type)     ? &hif8
         : isa<pto::F4E2M1x2Type>(type) ? &e2m1
         : isa<pto::F4E1M2x2Type>(type) ? &e1m2
                                        : nullptr;
}

SmallFloat::SmallFloat(std::vector<double> all, double beyond, bool tiesAway)
    : values(std::move(all)), beyond(beyond), tiesAway(tiesAway) {
  for (auto [code, value] : llvm::enumerate(values))
    if (std::isnan(value))
      notANumber = notANumber.value_or(code);
    else if (std::signbit(value))
      signBit = values.size() / 2;
    else if (std::isinf(value))
      infinity = code;
    else
      ladder.push_back(code);
  std::ranges::sort(ladder, {}, [&](uint8_t code) { return values[code]; });
  // Where several codes are NaN, the one after the first is the quiet one.
  if (notANumber && signBit && std::isnan(decode(*notANumber + 1)))
    ++*notANumber;
}

uint8_t SmallFloat::encode(double value, Rounding rounding,
                           bool saturate) const {
  if (std::isnan(value) || (!signBit && value <= 0))
    return notANumber.value_or(ladder.back());
  bool negative = std::signbit(value);
  double size = std::fabs(value);
  auto above = std::ranges::upper_bound(
      ladder, size, {}, [&](uint8_t code) { return values[code]; });
  if (above == ladder.begin())
    return ladder.front();
  uint8_t below = above[-1];
  bool isTop = above == ladder.end();
  double low = values[below], high = isTop ? beyond : values[*above];
  // A format of exponents alone has only its leading one, which is odd.
  bool isOdd = below % 2 || !signBit;
  double past = (size - low) - (high - size);

  bool outward = std::isinf(size);
  switch (tiesAway ? Rounding::NearestAway : rounding) {
  case Rounding::NearestEven:
    outward |= past > 0 || (past == 0 && isOdd);
    break;
  case Rounding::NearestAway:
    outward |= past >= 0;
    break;
  case Rounding::Down:
  case Rounding::Up:
    outward |= size > low && negative == (rounding == Rounding::Down);
    break;
  case Rounding::Odd:
    outward |= size > low && !isOdd && !isTop;
    break;
  case Rounding::TowardZero:
    break;
  }

  uint8_t code = below;
  if (outward && !isTop)
    code = *above;
  else if (outward && !saturate)
    code = infinity.value_or(notANumber.value_or(below));
  // hif8 has no negative zero: that code is its NaN.
  return negative && (code || notANumber != signBit) ? code | signBit : code;
}

} // namespace tilewright::exec
