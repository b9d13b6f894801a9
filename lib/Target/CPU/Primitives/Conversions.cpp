//===- Conversions.cpp - From one kind of element to another --------------===//

#include "Dispatch.h"

#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "Conversions.cpp"
#include <hwy/foreach_target.h>

#include "Lanes.h"

HWY_BEFORE_NAMESPACE();
namespace tilewright::cpu::HWY_NAMESPACE {
namespace {

using enum Kind;

template <typename From, typename To>
Primitive cast(Kind to) {
  // NOLINTNEXTLINE(bugprone-signed-char-misuse): it is a number.
  return eachLane(to, [](From a) { return static_cast<To>(a); });
}

template <typename I>
Primitive fromInteger(Kind to) {
  // NOLINTBEGIN(bugprone-branch-clone): the types differ.
  switch (to) {
  case I1:
    return eachLane(I1, [](I a) -> Truth { return a & 1; });
  case I8:
    return cast<I, uint8_t>(to);
  case I16:
    return cast<I, uint16_t>(to);
  case I32:
    return cast<I, uint32_t>(to);
  case I64:
    return cast<I, uint64_t>(to);
  case F32:
    return cast<I, float>(to);
  default:
    return cast<I, double>(F64);
  }
  // NOLINTEND(bugprone-branch-clone)
}

template <typename I>
Primitive fromInteger(Kind to, bool isUnsigned) {
  return isUnsigned ? fromInteger<std::make_unsigned_t<I>>(to)
                    : fromInteger<I>(to);
}

/// A NaN gives zero.
template <typename R, typename I>
Primitive saturating(Kind to) {
  return eachLane(to, [](R a) {
    using Limits = std::numeric_limits<I>;
    constexpr R lowest = Limits::min(), end = R((Limits::max() >> 1) + 1) * 2;
    R inside = a > lowest && a < end ? a : 0;
    return a >= end ? Limits::max() : a <= lowest ? Limits::min() : I(inside);
  });
}

template <typename R>
Primitive toInteger(Kind to, bool isUnsigned) {
  if (to == I64)
    return isUnsigned ? saturating<R, uint64_t>(to)
                      : saturating<R, int64_t>(to);
  return isUnsigned && to == I32 ? saturating<R, uint32_t>(I32)
                                 : saturating<R, int32_t>(I32);
}

/// The code of the nearest 8-bit float with so many bits of fraction, or of the
/// one that follows the largest: E4M3's NaN, and E5M2's infinity.
template <int Fraction, uint32_t Beyond>
uint8_t toEightBits(float a) {
  constexpr uint32_t kBias = (1 << (6 - Fraction)) - 1,
                     kDropped = 23 - Fraction;
  // Next to this, floats lie as far apart as the subnormal numbers do.
  constexpr uint32_t kRounder = (128 - kBias + kDropped) << 23;
  auto bits = std::bit_cast<uint32_t>(std::fabs(a));
  uint32_t normal = (bits - ((127 - kBias) << 23) + (1 << (kDropped - 1)) - 1 +
                     (bits >> kDropped & 1)) >>
                    kDropped;
  uint32_t subnormal =
      std::bit_cast<uint32_t>(std::fabs(a) + std::bit_cast<float>(kRounder)) -
      kRounder;
  uint32_t code = std::isnan(a)                ? 0x7f
                  : bits < (128 - kBias) << 23 ? subnormal
                                               : std::min(normal, Beyond);
  return code | std::bit_cast<uint32_t>(a) >> 31 << 7;
}

float fromHalfBits(int bits) {
  return std::bit_cast<_Float16>(static_cast<uint16_t>(bits));
}

Primitive fromFloat(Kind to) {
  if (to == E4M3)
    return eachLane(to, [](float a) { return toEightBits<3, 0x7f>(a); });
  if (to == E5M2)
    return eachLane(to, [](float a) { return toEightBits<2, 0x7c>(a); });
  if (to == F64)
    return cast<float, double>(to);
  if (to == F16)
    return cast<float, _Float16>(to);
  return eachLane(BF16, [](float a) -> uint16_t {
    auto bits = std::bit_cast<uint32_t>(a);
    return std::isnan(a) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  });
}

Primitive fromDouble(Kind to) {
  if (to == F32)
    return cast<double, float>(to);
  // After rounding to odd, rounding again to fewer bits is as good as once.
  return eachLane(F32, [](double a) -> uint32_t {
    auto nearest = static_cast<float>(a);
    return (std::bit_cast<uint32_t>(nearest) -
            (std::fabs(nearest) > std::fabs(a))) |
           (nearest != a);
  });
}

Primitive find(Kind from, Kind to, bool isUnsigned) {
  // NOLINTBEGIN(bugprone-branch-clone): the types differ.
  switch (from) {
  case I1:
    // As a signed number, true is -1.
    return isUnsigned
               ? fromInteger<uint8_t>(to)
               : eachLane(I8, [](Truth a) -> uint8_t { return -(a & 1); });
  case I8:
    return fromInteger<int8_t>(to, isUnsigned);
  case I16:
    return fromInteger<int16_t>(to, isUnsigned);
  case I32:
    return fromInteger<int32_t>(to, isUnsigned);
  case I64:
    return fromInteger<int64_t>(to, isUnsigned);
  case F16:
    return cast<_Float16, float>(F32);
  case BF16:
    return eachLane(F32, [](uint16_t a) { return uint32_t(a) << 16; });
  case E4M3:
    return eachLane(F32, [](uint8_t a) {
      return (a & 0x7f) == 0x7f
                 ? std::numeric_limits<float>::quiet_NaN()
                 : 256 * fromHalfBits((a & 0x80) << 8 | (a & 0x7f) << 7);
    });
  case E5M2:
    return eachLane(F32, [](uint8_t a) { return fromHalfBits(a << 8); });
  case F32:
    return isReal(to) ? fromFloat(to) : toInteger<float>(to, isUnsigned);
  case F64:
    return isReal(to) ? fromDouble(to) : toInteger<double>(to, isUnsigned);
  }
  // NOLINTEND(bugprone-branch-clone)
  return {};
}

} // namespace
} // namespace tilewright::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tilewright::cpu {

Primitive findConversion(Kind from, Kind to, bool isUnsigned,
                         InstructionSet set) {
  return TILEWRIGHT_VERSION(find, set)(from, to, isUnsigned);
}

} // namespace tilewright::cpu
#endif
