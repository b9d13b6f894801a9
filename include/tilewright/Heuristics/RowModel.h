//===- RowModel.h - How long a pointwise nest or a reduction takes --------===//
//
// A tiling gives each block some bytes to move and instructions to issue, and a
// chain of waits: for its loads, its shuffles and its barriers. Its registers,
// threads and shared memory say how many blocks are resident, and so how many
// waves there are. A wave takes as long as the slowest of
//
//   - one block's chain, which more resident blocks do not shorten,
//   - the memory, the L2 cache and each multiprocessor's L1,
//   - the instructions that the busiest multiprocessor issues,
//
// and somewhat longer if several are close, since they never overlap perfectly.
//
// `fit-tilings` fits the constants to timings from tools/bench/tilings.py.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_HEURISTICS_ROWMODEL_H
#define TILEWRIGHT_HEURISTICS_ROWMODEL_H

#include "tilewright/Heuristics/RowTiling.h"

namespace tilewright::graph {

/// Times are in microseconds, and rates for each microsecond.
struct RowCosts {
#define TILEWRIGHT_COST(name, value) double name = value;
#include "tilewright/Heuristics/RowCosts.def"
};

/// The runs in a row, counting the one that peeling adds.
int64_t runsOf(const Problem &problem, const Tiling &tiling);
/// The tiles that blocks take for their own, and that each then loops through.
double keptTilesOf(const Problem &problem, const Tiling &tiling);
double reducedTilesOf(const Problem &problem, const Tiling &tiling);

/// The registers in which a thread holds whole tiles. Those that it needs for
/// addresses and for what it is computing come on top.
int64_t heldRegistersOf(const Problem &problem, const Tiling &tiling);
/// The partial results that each thread folds after a barrier, for one
/// reduction.
int64_t foldedByThread(const Problem &problem, const Tiling &tiling);
int64_t sharedBytesOf(const Problem &problem, const Tiling &tiling);
/// The registers beyond which a thread spills.
int64_t mostRegistersOf(const Tiling &tiling);
/// The blocks that are all but sure to fit in a multiprocessor.
int64_t residentsOf(const Problem &problem, const Tiling &tiling,
                    const Machine &machine);

double predictMicroseconds(const Problem &problem, const Tiling &tiling,
                           const Machine &machine, const RowCosts &costs = {});

} // namespace tilewright::graph

#endif // TILEWRIGHT_HEURISTICS_ROWMODEL_H
