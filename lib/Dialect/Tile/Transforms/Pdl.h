//===- Pdl.h - Programmatic dependent launch ------------------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_TRANSFORMS_PDL_H
#define TILEWRIGHT_DIALECT_TILE_TRANSFORMS_PDL_H

#include "tilewright/Dialect/Tile/TileDialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright::tile {

/// Adds the two ops of PDL. The next launch may start at once, and each warp
/// waits for the launch before, ahead of its first access to anything but the
/// program's constants.
void addPdl(func::FuncOp function);

} // namespace tilewright::tile

#endif // TILEWRIGHT_DIALECT_TILE_TRANSFORMS_PDL_H
