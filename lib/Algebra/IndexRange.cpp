//===- IndexRange.cpp - Interval arithmetic -------------------------------===//

#include "tilewright/Algebra/IndexRange.h"

#include <algorithm>
#include <cstdlib>

namespace tilewright::algebra {
namespace {

constexpr int64_t kUnbounded = IndexRange::kUnbounded;

bool isOpen(int64_t end) { return std::abs(end) >= kUnbounded; }

int64_t saturate(__int128 end) {
  return static_cast<int64_t>(
      std::clamp<__int128>(end, -kUnbounded, kUnbounded));
}

} // namespace

IndexRange IndexRange::exactly(int64_t number) {
  return {saturate(number), saturate(number)};
}

std::optional<int64_t> IndexRange::constant() const {
  return low == high && !isOpen(low) ? std::optional(low) : std::nullopt;
}

IndexRange IndexRange::operator+(IndexRange other) const {
  return {isOpen(low) || isOpen(other.low) ? -kUnbounded
                                           : saturate(low + other.low),
          isOpen(high) || isOpen(other.high) ? kUnbounded
                                             : saturate(high + other.high)};
}

IndexRange IndexRange::operator*(IndexRange other) const {
  auto times = [](__int128 a, int64_t b) { return saturate(a * b); };
  auto [least, most] =
      std::minmax({times(low, other.low), times(low, other.high),
                   times(high, other.low), times(high, other.high)});
  return {least, most};
}

IndexRange IndexRange::operator/(IndexRange divisor) const {
  if (low < 0 || divisor.low < 0)
    return {};
  return {isOpen(divisor.high) ? 0 : low / std::max<int64_t>(divisor.high, 1),
          isOpen(high) ? kUnbounded : high / std::max<int64_t>(divisor.low, 1)};
}

IndexRange IndexRange::operator%(IndexRange divisor) const {
  if (divisor.low < 0)
    return {};
  int64_t most = isOpen(divisor.high) ? kUnbounded
                                      : std::max<int64_t>(divisor.high - 1, 0);
  return {std::clamp<int64_t>(low, -most, 0),
          std::clamp<int64_t>(high, 0, most)};
}

IndexRange IndexRange::min(IndexRange other) const {
  return {std::min(low, other.low), std::min(high, other.high)};
}

IndexRange IndexRange::max(IndexRange other) const {
  return {std::max(low, other.low), std::max(high, other.high)};
}

} // namespace tilewright::algebra
