//===- WarpSpecialize.h - Gives loads to producer warps -------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_TRANSFORMS_WARPSPECIALIZE_H
#define TILEWRIGHT_DIALECT_TILE_TRANSFORMS_WARPSPECIALIZE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright::tile {

/// Does nothing unless a loop has a copy that TMA can make, and there is room
/// for it to run ahead.
void specializeWarps(mlir::func::FuncOp function, int64_t capacity,
                     int64_t multiprocessors);

/// Adds the two ops of PDL. The next launch may start at once, and each warp
/// waits for the launch before, ahead of its first access to anything but the
/// program's constants.
void addPdl(mlir::func::FuncOp function);

} // namespace tilewright::tile

#endif // TILEWRIGHT_DIALECT_TILE_TRANSFORMS_WARPSPECIALIZE_H
