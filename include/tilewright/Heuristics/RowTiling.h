//===- RowTiling.h - Tiles for pointwise nests and reductions -------------===//
//
// For a GPU, every tiling that suits a nest is listed, and RowModel.h says how
// long each takes. A softmax of 64 rows of 128,256 might be:
//
//   - persistent: a cluster of 8 blocks keeps a row in registers, and reads it
//     once;
//   - looped: a block, or a cluster, walks along a row three times.
//
// A plain sum may also be split into parts, which a second kernel folds.
//
//===----------------------------------------------------------------------===//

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

/// What is done for one position of a tile.
struct Effort {
  double instructions = 0;
  int64_t accesses = 0, loadedBytes = 0, storedBytes = 0;
  /// More instructions, whose results are the same for `kSharers` neighbouring
  /// columns, as the rounds of a generator of random numbers are. A thread that
  /// has them all does those once.
  double sharedInstructions = 0;
  static constexpr int64_t kSharers = 4;

  int64_t bytes() const { return loadedBytes + storedBytes; }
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
  /// What must move to and from memory, in all.
  double bytes = 0;
  /// For each element of a tile, and for each of its columns and rows alone, as
  /// with a norm's weight and its mean.
  Effort eachElement = {}, eachCol = {}, eachRow = {};
  /// For each element, what later passes do again if they must load again.
  Effort again = {};
  /// Of each element's accesses: those that are contiguous down the rows, and
  /// so pass through shared memory, and their bytes.
  int64_t transposed = 0, transposedBytes = 0;
  /// Those that are not contiguous at all, and the most bytes between the
  /// elements of two neighbouring columns.
  int64_t strided = 0, strideBytes = 0;
  /// Those that are contiguous, but aligned otherwise than `alignment` says.
  int64_t shiftedLoads = 0, shiftedStores = 0;
  /// Some accesses have a start of their own for each row.
  bool gathersRows = false;
  /// What it loads before any loop may arrive during the last kernel's tail.
  bool streamsWeights = false;
  /// The reductions that a block does, and how many must follow each other.
  int64_t reductions = 0, levels = 0;
  /// The loops through all that is reduced, if no tile holds it.
  int64_t passes = 1;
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

/// Many of the tilings that suit it, with the fastest by the model first. There
/// are none if the nest must be cut in two, which only cross reductions can
/// require.
std::vector<Tiling> rankTilings(const Problem &problem, const Machine &machine);

} // namespace tilewright::graph

#endif // TILEWRIGHT_HEURISTICS_ROWTILING_H
