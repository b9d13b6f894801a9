//===- WarpSpecialize.h - Gives loads to producer warps -------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_TRANSFORMS_WARPSPECIALIZE_H
#define TILEWRIGHT_DIALECT_TILE_TRANSFORMS_WARPSPECIALIZE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright::tile {

/// Does nothing unless a loop has a copy that TMA can make, and there is room
/// for it to run ahead.
void specializeWarps(mlir::func::FuncOp function, int64_t capacity,
                     int64_t multiprocessors);

} // namespace tilewright::tile

#endif // TILEWRIGHT_DIALECT_TILE_TRANSFORMS_WARPSPECIALIZE_H
