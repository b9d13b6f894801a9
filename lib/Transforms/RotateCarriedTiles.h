//===- RotateCarriedTiles.h - Gives each trip a tile of its own -----------===//

#ifndef TILEWRIGHT_TRANSFORMS_ROTATECARRIEDTILES_H
#define TILEWRIGHT_TRANSFORMS_ROTATECARRIEDTILES_H

#include "tilewright/Support/LLVM.h"

#include "mlir/IR/Operation.h"

namespace tilewright {

/// Does what `pto-rotate-carried-tiles` does, and says whether that was
/// anything.
bool rotateCarriedTiles(Operation *root);

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_ROTATECARRIEDTILES_H
