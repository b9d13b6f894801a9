//===- Tiling.h - From a nest's extents to its tiles ----------------------===//
//
// A nest is the set of loops that a fused group of a graph's ops becomes. These
// functions choose its tile, its threads and its parts.
//
// The choices are pure functions, so they can be tested without IR or a GPU.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_HEURISTICS_TILING_H
#define TILEWRIGHT_HEURISTICS_TILING_H

#include "tilewright/Hardware/GPU.h"
#include "tilewright/Heuristics/Layout.h"

#include <vector>

namespace tilewright::graph {

struct Machine {
  /// None for the CPU.
  std::optional<hw::Arch> gpu;
  int64_t multiprocessors = hw::kMultiprocessors;
};

/// How the rows of the access that moves the most bytes are aligned.
struct Alignment {
  int64_t elementBits = 32;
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

/// One or more matmuls of M by K and K by N, which share a kernel.
struct MatmulProblem {
  int64_t m = 1, n = 1, k = 1;
  /// The iterations of the other kept loops, and of the other reduced ones.
  int64_t batches = 1, otherK = 1;
  int64_t matmuls = 1;
  /// That of the right operands, along K.
  Alignment alignment = {};
  /// The least M that is likely, if `m` is only a bound.
  int64_t leastM = m;
};

/// The least K of a tile. It suits the tensor cores for every type of float.
inline constexpr int64_t kLeastK = 16;

struct Tiling {
  int64_t rows = 1, cols = 1;
  /// The step along K, or zero if it is no matmul.
  int64_t k = 0;
  /// For matmuls, only the number of threads counts.
  tile::ThreadGrid grid = {};
  /// Each row starts up to a run early, at an aligned address. The rows of a
  /// tile are then `phases` apart, so that all start alike.
  bool peels = false;
  int64_t phases = 1;
  /// The blocks that share a loop, and whose results a second kernel folds.
  int64_t parts = 1;
  /// One tile holds all that is reduced.
  bool isPersistent = false;
  /// A loop loads into registers one iteration ahead.
  bool prefetches = false;
  /// Loads that serve all rows also start before the first reduction.
  bool loadsEarly = false;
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

/// The numbers of parts that are worth timing on a GPU: the tiling's own, and
/// if that splits, about half and twice as many.
std::vector<int64_t> rankParts(const Tiling &tiling);

} // namespace tilewright::graph

#endif // TILEWRIGHT_HEURISTICS_TILING_H
