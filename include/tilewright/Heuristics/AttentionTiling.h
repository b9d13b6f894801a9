//===- AttentionTiling.h - Tiles for attention ----------------------------===//
//
// A block takes some queries, and steps through their keys with an online
// softmax. Many queries are bound by the tensor cores and by the exponentials.
// Few, as in decoding, are bound by memory, and blocks then share the keys as
// parts.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_HEURISTICS_ATTENTIONTILING_H
#define TILEWRIGHT_HEURISTICS_ATTENTIONTILING_H

#include "tilewright/Heuristics/Tiling.h"

namespace tilewright::graph {

struct AttentionProblem {
  /// The queries that share their keys, those keys, and how often both repeat.
  int64_t rows = 1, keys = 1, batches = 1;
  /// The length of a key, which is zero if the scores are loaded, and of a
  /// value.
  int64_t depth = 0, cols = 1;
  /// That of the matmuls' operands.
  int64_t elementBits = 16;
  /// For each score, besides those of the softmax.
  double instructions = 0;
  /// Spans say which keys to skip.
  bool isMasked = false;
  /// The keys that lie evenly apart, as those of one page do.
  int64_t run = keys;
};

/// The K of the first matmul's tiles.
int64_t paddedDepthOf(const AttentionProblem &problem, const Machine &machine);

/// With the fastest by a model first. `k` is the keys of a step. There are none
/// if a key is too long for a tile.
std::vector<Tiling> rankTilings(const AttentionProblem &problem,
                                const Machine &machine);

} // namespace tilewright::graph

#endif // TILEWRIGHT_HEURISTICS_ATTENTIONTILING_H
