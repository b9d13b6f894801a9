//===- CPUTiling.h - Tiles for a CPU's caches and threads -----------------===//

#ifndef TILEWRIGHT_HEURISTICS_CPUTILING_H
#define TILEWRIGHT_HEURISTICS_CPUTILING_H

#include "tilewright/Heuristics/RowTiling.h"

namespace tilewright::graph {

/// None if there are cross reductions, and no tile holds a row.
std::optional<Tiling> tileForCPU(const Problem &problem);

} // namespace tilewright::graph

#endif // TILEWRIGHT_HEURISTICS_CPUTILING_H
