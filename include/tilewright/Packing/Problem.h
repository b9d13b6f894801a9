//===- Problem.h - The packing problem ------------------------------------===//
//
// Sizes, lifetimes and a capacity go in; offsets come out. Nothing here knows
// about IR.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_PACKING_PROBLEM_H
#define TILEWRIGHT_PACKING_PROBLEM_H

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

namespace tilewright::packing {

/// The solvers' arithmetic cannot overflow on up to `kMaxBuffers` buffers whose
/// sizes, alignments and fixed offsets are at most `kMaxBytes`. None of those
/// may be negative. Times and the capacity have no limit.
inline constexpr int64_t kMaxBytes = int64_t{1} << 40;
inline constexpr size_t kMaxBuffers = size_t{1} << 20;

/// During the half-open time range [begin, end), a buffer occupies its first
/// `size` bytes.
struct Span {
  int64_t begin = 0;
  int64_t end = 0;
  int64_t size = 0;
};

/// Time need not be real time. Any set of buffers can be made to conflict by
/// giving them a span at an instant of their own, so every conflict graph can
/// be expressed.
struct Buffer {
  /// Sorted by time, and disjoint.
  std::vector<Span> spans;
  /// The offset is a multiple of this. The size is not rounded.
  int64_t alignment = 1;
  /// A given offset. Fixed buffers may overlap each other.
  std::optional<int64_t> fixed;

  int64_t size() const {
    int64_t largest = 0;
    for (const Span &span : spans)
      largest = std::max(largest, span.size);
    return largest;
  }
};

struct Problem {
  std::vector<Buffer> buffers;
  int64_t capacity = 0;
};

/// One offset for each of a problem's buffers.
using Offsets = std::vector<int64_t>;

/// The end of the highest buffer.
inline int64_t peakOf(const Problem &problem, const Offsets &offsets) {
  int64_t peak = 0;
  for (size_t i = 0; i < offsets.size(); ++i)
    peak = std::max(peak, offsets[i] + problem.buffers[i].size());
  return peak;
}

} // namespace tilewright::packing

#endif // TILEWRIGHT_PACKING_PROBLEM_H
