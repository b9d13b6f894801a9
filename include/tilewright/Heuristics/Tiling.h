//===- Tiling.h - From a nest's extents to its tiles ----------------------===//
//
// A nest is the set of loops that a fused group of a graph's ops becomes. A
// tiling gives its tile, its threads and its parts. RowTiling.h and
// MatmulTiling.h rank the tilings of a nest by how long they should take.
//
// The choices are pure functions, so they can be tested without IR or a GPU.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_HEURISTICS_TILING_H
#define TILEWRIGHT_HEURISTICS_TILING_H

#include "tilewright/Hardware/GPU.h"
#include "tilewright/Heuristics/Layout.h"

#include "llvm/ADT/ArrayRef.h"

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
  /// As in `tile::Config`.
  int64_t slots = 0;
  /// The tiles of a matmul, down and across, whose blocks form a cluster.
  int64_t clusterRows = 1, clusterCols = 1;
  /// The blocks of a cluster that share one tile. `grid` has all their threads.
  int64_t span = 1;
  /// How long its kernels should take on a GPU, with their launches.
  double microseconds = 0;

  bool operator==(const Tiling &) const = default;
};

/// How many of the first of `ranked` autotuning should time: those that the
/// model cannot tell from the best.
int64_t countWorthTiming(llvm::ArrayRef<Tiling> ranked);

} // namespace tilewright::graph

#endif // TILEWRIGHT_HEURISTICS_TILING_H
