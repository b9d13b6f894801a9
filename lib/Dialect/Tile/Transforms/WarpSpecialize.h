//===- WarpSpecialize.h - Gives the loads of factors to warps of their own
//-----===//

#ifndef TILEWRIGHT_DIALECT_TILE_TRANSFORMS_WARPSPECIALIZE_H
#define TILEWRIGHT_DIALECT_TILE_TRANSFORMS_WARPSPECIALIZE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright::tile {

/// Does nothing unless a loop has a copy that TMA can make, and
/// there is room for it to run ahead.
void specializeWarps(mlir::func::FuncOp function, int64_t capacity,
                     int64_t multiprocessors);

/// Lets the next launch start at once, and makes each warp wait for the last
/// before it touches anything but the program's constants.
void addPdl(mlir::func::FuncOp function);

} // namespace tilewright::tile

#endif // TILEWRIGHT_DIALECT_TILE_TRANSFORMS_WARPSPECIALIZE_H
