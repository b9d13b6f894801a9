//===- Heuristics.h - From a nest's extents to its tiles ------------------===//
//
// The choices are pure functions, so they can be tested without IR or a GPU.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_GRAPH_HEURISTICS_H
#define TILEWRIGHT_GRAPH_HEURISTICS_H

#include "tilewright/Dialect/Tile/Layout.h"
#include "tilewright/Hardware/GPU.h"

#include <vector>

namespace tilewright::graph {

struct Machine {
  /// None for the CPU.
  std::optional<hw::Arch> gpu;
  int64_t multiprocessors = hw::kMultiprocessors;
};

/// How the elements that weigh most lie along a tile's columns.
struct Alignment {
  int64_t elementBytes = 4;
  /// A power of two that divides where each row starts, in elements, and one
  /// that divides the distance between rows.
  int64_t start = 16, pitch = 16;
  /// Each row's tiles could begin early, at an aligned address.
  bool mayPeel = false;
};

/// A value that is needed again after a reduction.
struct PersistentBuffer {
  /// The axes that it has itself, before any broadcast.
  bool hasRows = false, hasCols = false;
  int64_t elementBytes = 4;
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
  /// What moves for each element of a tile.
  int64_t movedBytes = 4;
  /// Roughly the instructions for each.
  int64_t arithmetic = 0;
  /// Some loads serve all rows.
  bool sharesCols = false;
  /// Some accesses are contiguous along rows, or have a start for each row.
  bool transposes = false, gathersRows = false;
  /// Elements are needed again, once a reduction is known.
  bool revisits = false;
  /// Those that live together, where they take most room.
  std::vector<PersistentBuffer> buffers = {};
  /// The reductions down the rows of a nest that reduces columns.
  int64_t crossReductions = 0;
  /// A second kernel may finish the reductions.
  bool maySplit = true;
};

/// Products of `rows` by `depth` and `depth` by `cols`, side by side.
struct MatmulProblem {
  int64_t rows = 1, cols = 1, depth = 1;
  int64_t batches = 1, otherDepth = 1, products = 1;
  /// That of the right factors, along the depth.
  Alignment alignment = {};
  /// The rows that are likely, if `rows` is only a bound.
  int64_t leastRows = rows;
};

struct Tiling {
  int64_t rows = 1, cols = 1, depth = 0;
  /// For products, only the number of threads counts.
  tile::ThreadGrid grid = {};
  /// Each row starts up to a run early, at an aligned address. The rows of a
  /// tile are then `phases` apart, so that all start alike.
  bool peels = false;
  int64_t phases = 1;
  /// The blocks that share a loop, and whose results a second kernel folds.
  int64_t parts = 1;
  /// One tile holds all that is reduced.
  bool isPersistent = false;
  /// A loop loads one iteration ahead. Even shared loads start at once.
  bool prefetches = false, loadsEarly = false;
  /// The blocks that must fit in a multiprocessor, or zero to leave that open.
  int64_t residents = 0;

  bool operator==(const Tiling &) const = default;
};

/// The elements of a buffer's tile.
int64_t elementsOf(const PersistentBuffer &buffer, const Tiling &tiling);

/// None if the nest is better cut in two. That is never so unless it revisits
/// or has cross reductions.
std::optional<Tiling> chooseTiling(const Problem &problem,
                                   const Machine &machine);
Tiling chooseTiling(const MatmulProblem &problem, const Machine &machine);

} // namespace tilewright::graph

#endif // TILEWRIGHT_GRAPH_HEURISTICS_H
