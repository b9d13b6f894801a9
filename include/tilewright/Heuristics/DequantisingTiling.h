//===- DequantisingTiling.h - Tiles for quantised weights -----------------===//
//
// Tensor cores take their left operand from registers, so the weights are on
// the left, and a tile's rows are theirs. Their bytes come to shared memory,
// and each thread widens those of its own fragments. Memory sets the pace only
// if enough warps share that work.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_HEURISTICS_DEQUANTISINGTILING_H
#define TILEWRIGHT_HEURISTICS_DEQUANTISINGTILING_H

#include "tilewright/Heuristics/Tiling.h"

namespace tilewright::graph {

/// One or two matmuls of a few tokens with matrices of weights.
struct DequantisingProblem {
  int64_t weightRows = 1, tokens = 1, k = 1, batches = 1, matmuls = 1;
  /// For each weight: its bytes in memory, and what it takes to widen it.
  double bytes = 1, instructions = 0;
};

/// The most tokens. With more, each weight is better widened once, in memory.
inline constexpr int64_t kMostTokens = 64;

/// With the fastest by a model first. There are none for the CPU.
std::vector<Tiling> rankTilings(const DequantisingProblem &problem,
                                const Machine &machine);

} // namespace tilewright::graph

#endif // TILEWRIGHT_HEURISTICS_DEQUANTISINGTILING_H
