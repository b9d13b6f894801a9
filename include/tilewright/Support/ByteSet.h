//===- ByteSet.h - A set of byte addresses --------------------------------===//

#ifndef TILEWRIGHT_SUPPORT_BYTESET_H
#define TILEWRIGHT_SUPPORT_BYTESET_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

#include <cstdint>

namespace tilewright {

/// The half-open range [begin, end).
struct Interval {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  bool overlaps(Interval other) const {
    return begin < other.end && other.begin < end;
  }
  bool operator==(const Interval &) const = default;
};

/// A union of intervals, kept sorted and merged.
class ByteSet {
public:
  ByteSet() = default;
  ByteSet(int64_t begin, int64_t end) {
    if (begin < end)
      parts.push_back({begin, end});
  }
  /// The union of intervals in any order.
  static ByteSet fromIntervals(llvm::SmallVector<Interval> intervals);

  bool empty() const { return parts.empty(); }
  llvm::ArrayRef<Interval> intervals() const { return parts; }
  /// The smallest interval that holds the whole set.
  Interval hull() const {
    return empty() ? Interval() : Interval{parts[0].begin, parts.back().end};
  }

  bool overlaps(const ByteSet &other) const;
  bool contains(const ByteSet &other) const { return (other - *this).empty(); }
  ByteSet shifted(int64_t distance) const;
  ByteSet operator|(const ByteSet &other) const;
  ByteSet operator-(const ByteSet &other) const;
  ByteSet operator&(const ByteSet &other) const {
    return *this - (*this - other);
  }
  bool operator==(const ByteSet &) const = default;

private:
  llvm::SmallVector<Interval, 1> parts;
};

} // namespace tilewright

#endif // TILEWRIGHT_SUPPORT_BYTESET_H
