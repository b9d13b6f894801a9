//===- Sections.h - A problem with its time compressed --------------------===//
//
// Only the maximal sets of simultaneous spans constrain a placement. Each is a
// "section", and the solvers see time as a row of sections.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_PACKING_SECTIONS_H
#define TILEWRIGHT_PACKING_SECTIONS_H

#include "tilewright/Packing/Problem.h"

namespace tilewright::packing {

inline int64_t alignUp(int64_t value, int64_t alignment) {
  return alignment == 1 ? value
                        : (value + alignment - 1) / alignment * alignment;
}

/// A span, as the half-open range of sections that it covers.
struct Piece {
  int first;
  int last;
  int64_t size;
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
  std::vector<Item> items;
};

/// Splits a problem into parts that share no section and no movable buffer, so
/// that each can be solved alone.
std::vector<Sections> splitIntoParts(const Problem &problem);

} // namespace tilewright::packing

#endif // TILEWRIGHT_PACKING_SECTIONS_H
