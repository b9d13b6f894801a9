//===- Sections.h - A problem with its time compressed --------------------===//
//
// Only the maximal sets of simultaneous spans constrain a placement. Each is a
// "section", and the solvers see time as a row of sections.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_PACKING_SECTIONS_H
#define TILEWRIGHT_PACKING_SECTIONS_H

#include "tilewright/Packing/Problem.h"

#include <functional>
#include <map>

namespace tilewright::packing {

inline int64_t alignUp(int64_t value, int64_t alignment) {
  // Most alignments are powers of two, which need no slow division.
  int64_t mask = alignment - 1;
  return (alignment & mask) == 0 ? (value + mask) & ~mask
                                 : (value + mask) / alignment * alignment;
}

/// The bytes in the whole grains that something rules out for others: it covers
/// at least that many multiples of `grain`, wherever its alignment lets it go.
inline int64_t roundToGrain(int64_t size, int64_t alignment, int64_t grain) {
  return alignment % grain == 0 ? alignUp(size, grain) : size / grain * grain;
}

/// The few alignments above 1 that are most common among buffers or items.
template <typename Things>
std::vector<int64_t> grainsOf(const Things &things) {
  constexpr size_t kMost = 4;
  std::map<int64_t, int> uses;
  for (const auto &thing : things)
    if (!thing.fixed && thing.alignment > 1)
      ++uses[thing.alignment];
  std::vector<int64_t> grains;
  grains.reserve(uses.size());
  for (const auto &entry : uses)
    grains.push_back(entry.first);
  std::ranges::stable_sort(grains, std::greater(),
                           [&](int64_t grain) { return uses[grain]; });
  grains.resize(std::min(grains.size(), kMost));
  return grains;
}

/// A span, as the half-open range of sections that it covers.
struct Piece {
  int first;
  int last;
  int64_t size;

  auto operator<=>(const Piece &) const = default;
};

/// A buffer that takes up room.
struct Item {
  /// Its position in the problem.
  size_t buffer;
  std::vector<Piece> pieces;
  int64_t size;
  int64_t alignment;
  std::optional<int64_t> fixed;

  /// The number of sections that it covers.
  int64_t width() const {
    int64_t sum = 0;
    for (const Piece &piece : pieces)
      sum += piece.last - piece.first;
    return sum;
  }
};

struct Sections {
  int count = 0;
  /// The movable ones come first.
  std::vector<Item> items;
};

/// Splits a problem into parts that share no section and no movable buffer, so
/// that each can be solved alone.
std::vector<Sections> splitIntoParts(const Problem &problem);

} // namespace tilewright::packing

#endif // TILEWRIGHT_PACKING_SECTIONS_H
