//===- MatmulTiling.h - Tiles for matmuls ---------------------------------===//

#ifndef TILEWRIGHT_HEURISTICS_MATMULTILING_H
#define TILEWRIGHT_HEURISTICS_MATMULTILING_H

#include "tilewright/Heuristics/Tiling.h"

namespace tilewright::graph {

/// How a matmul's operand lies in memory.
struct MatmulOperand {
  /// Its neighbours differ in K.
  bool isKMajor = true;
  /// Each line starts at a multiple of 16 bytes, as TMA and `cp.async` need.
  bool isAligned = true;
  /// And at a multiple of 128, so that TMA asks for one line of the cache.
  bool isLineAligned = true;
};

/// What is done for each element of a matmul's result.
struct Epilogue {
  double instructions = 0;
  int64_t loadedBytes = 0, storedBytes = 2;
  bool isAligned = true;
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
  MatmulOperand left = {}, right = {};
  bool allowsTf32 = false;
  Epilogue epilogue = {};
};

/// The least K of a tile. It suits the tensor cores for every type of float.
inline constexpr int64_t kLeastK = 16;

/// Some good tilings, with the fastest by the model first.
std::vector<Tiling> rankTilings(const MatmulProblem &problem,
                                const Machine &machine);

} // namespace tilewright::graph

#endif // TILEWRIGHT_HEURISTICS_MATMULTILING_H
