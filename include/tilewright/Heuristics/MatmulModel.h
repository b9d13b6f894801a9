//===- MatmulModel.h - How long a tiled matmul takes ----------------------===//
//
// Blocks run in waves. Each takes steps along K, and then runs its epilogue. A
// step takes as long as the slowest of
//
//   - the tensor cores,
//   - shared memory, which takes each operand once and gives it to every warp
//     or warp group that needs it. This is what makes small tiles slow,
//   - TMA, and the power that the chip spends on flops and on its L2 cache.
//     Multicast relieves both,
//   - the loads that the ring has room to keep in flight,
//   - the step's own chain of waits, which longer steps repay,
//
// and somewhat longer if several are close. A wave takes no less than memory
// needs for its share of the bytes.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_HEURISTICS_MATMULMODEL_H
#define TILEWRIGHT_HEURISTICS_MATMULMODEL_H

#include "tilewright/Heuristics/MatmulTiling.h"

namespace tilewright::graph {

/// Times are in microseconds, and rates for each microsecond.
struct MatmulCosts {
#define TILEWRIGHT_COST(name, value) double name = value;
#include "tilewright/Heuristics/MatmulCosts.def"
};

bool usesWarpGroups(const MatmulProblem &problem, const Tiling &tiling,
                    const Machine &machine);
/// The tiles of the result, counting those that only fill up a cluster.
double tilesOf(const MatmulProblem &problem, const Tiling &tiling);
/// The steps whose operands fit in a block's shared memory.
int64_t slotsOf(const MatmulProblem &problem, const Tiling &tiling,
                const Machine &machine);

double predictMicroseconds(const MatmulProblem &problem, const Tiling &tiling,
                           const Machine &machine,
                           const MatmulCosts &costs = {});

} // namespace tilewright::graph

#endif // TILEWRIGHT_HEURISTICS_MATMULMODEL_H
