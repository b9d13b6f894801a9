//===- IndexRange.h - Interval arithmetic ---------------------------------===//

#ifndef TILEWRIGHT_ALGEBRA_INDEXRANGE_H
#define TILEWRIGHT_ALGEBRA_INDEXRANGE_H

#include <cstdint>
#include <optional>

namespace tilewright::algebra {

/// The integers from `low` to `high`, both included. An end at `kUnbounded` is
/// open, and arithmetic saturates there, so it cannot overflow.
///
/// Each operation gives a range that holds its result for any two members:
/// `[0, 3] * [-2, 5]` is `[-6, 15]`.
struct IndexRange {
  static constexpr int64_t kUnbounded = int64_t(1) << 60;
  int64_t low = -kUnbounded, high = kUnbounded;

  static IndexRange exactly(int64_t number);
  /// The only member, if there is just one.
  std::optional<int64_t> constant() const;
  bool hasUpperBound() const { return high < kUnbounded; }

  IndexRange operator+(IndexRange other) const;
  IndexRange operator*(IndexRange other) const;
  IndexRange operator*(int64_t factor) const { return *this * exactly(factor); }
  /// As in C, these round towards zero. The divisor is taken not to be zero.
  IndexRange operator/(IndexRange divisor) const;
  IndexRange operator%(IndexRange divisor) const;
  /// The range of the lesser of two numbers, and that of the greater.
  IndexRange min(IndexRange other) const;
  IndexRange max(IndexRange other) const;
};

} // namespace tilewright::algebra

#endif // TILEWRIGHT_ALGEBRA_INDEXRANGE_H
