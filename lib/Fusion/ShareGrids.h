//===- ShareGrids.h - Makes siblings of a graph's launches ----------------===//

#ifndef TILEWRIGHT_FUSION_SHAREGRIDS_H
#define TILEWRIGHT_FUSION_SHAREGRIDS_H

#include "Regions.h"

namespace tilewright::fusion {

/// The different kernels in one grid. This bounds the size of its code.
constexpr size_t kMostSiblingKernels = 8;

bool hasMatmuls(func::FuncOp kernel);

/// Moves independent launches of an ordered program into shared grids.
void shareGrids(tile::ProgramOp program, const Regions &regions);

} // namespace tilewright::fusion

#endif // TILEWRIGHT_FUSION_SHAREGRIDS_H
