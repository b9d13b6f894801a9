//===- Hoisting.h - Moves loads ahead of the scalar pipe's waits ----------===//

#ifndef TILEWRIGHT_TRANSFORMS_PLANMEMORY_HOISTING_H
#define TILEWRIGHT_TRANSFORMS_PLANMEMORY_HOISTING_H

#include "tilewright/Support/LLVM.h"

namespace tilewright {

/// Whether the op brings a tile from global memory.
bool isLoad(Operation *op);

/// The pipes run side by side, so a load gains nothing by coming earlier unless
/// the scalar pipe, which issues it, waits for a tile in between. Moves each
/// load ahead of one such wait, where its dependences allow.
void hoistLoads(Operation *function);

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_PLANMEMORY_HOISTING_H
