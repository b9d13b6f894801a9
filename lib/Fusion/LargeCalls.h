//===- LargeCalls.h - Where the host needs much memory --------------------===//

#ifndef TILEWRIGHT_FUSION_LARGECALLS_H
#define TILEWRIGHT_FUSION_LARGECALLS_H

#include "tilewright/Fusion/Passes.h"

namespace tilewright::fusion {

/// For each grid, how many calls before it have operands and results of over
/// `bytes` bytes, at the sizes' bounds. The program's arguments do not count,
/// since they are there all along.
SmallVector<int64_t> countLargeCalls(tile::ProgramOp program, int64_t bytes);

} // namespace tilewright::fusion

#endif // TILEWRIGHT_FUSION_LARGECALLS_H
