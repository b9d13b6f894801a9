//===- RowTiling.h - Tiles for pointwise nests and reductions -------------===//

#ifndef TILEWRIGHT_HEURISTICS_ROWTILING_H
#define TILEWRIGHT_HEURISTICS_ROWTILING_H

#include "tilewright/Heuristics/Tiling.h"

namespace tilewright::graph {

/// A value that is needed again after a reduction.
struct PersistentBuffer {
  /// The axes that it has itself, before any broadcast.
  bool hasRows = false, hasCols = false;
  int64_t elementBits = 32;
};

/// A nest of loops, two of which are the axes of its tiles.
struct Problem {
  int64_t rows = 1, cols = 1;
  bool reducesRows = false, reducesCols = false;
  /// The iterations of the other loops.
  int64_t otherKept = 1, otherReduced = 1;
  /// The reduced extents are bounds, and not guesses.
  bool isBounded = true;
  Alignment alignment = {};
  /// The bytes that are loaded and stored for each element of a tile.
  int64_t movedBytes = 4;
  /// Roughly the instructions for each element.
  int64_t arithmetic = 0;
  /// Some loads serve all rows.
  bool sharesCols = false;
  /// Some accesses are contiguous along rows, or have a start for each row.
  bool transposes = false, gathersRows = false;
  /// Elements are needed again, once a reduction is known.
  bool revisits = false;
  /// The values that stay in registers across a reduction, at the point where
  /// they take the most room.
  std::vector<PersistentBuffer> buffers = {};
  /// The reductions down the rows of a nest that reduces columns.
  int64_t crossReductions = 0;
  /// A second kernel may finish the reductions.
  bool maySplit = true;
};

/// The elements of a buffer's tile.
int64_t elementsOf(const PersistentBuffer &buffer, const Tiling &tiling);

/// The tilings that are worth timing, with the fastest by the model first.
/// There are none if the nest must be cut in two. That is never so unless it
/// revisits or has cross reductions.
std::vector<Tiling> rankTilings(const Problem &problem, const Machine &machine);

} // namespace tilewright::graph

#endif // TILEWRIGHT_HEURISTICS_ROWTILING_H
