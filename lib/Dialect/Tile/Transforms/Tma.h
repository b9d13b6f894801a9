//===- Tma.h - Which accesses TMA can make --------------------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_TRANSFORMS_TMA_H
#define TILEWRIGHT_DIALECT_TILE_TRANSFORMS_TMA_H

#include "tilewright/Dialect/Tile/TileDialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright::tile {

/// Whether the host can describe the copy's windows to TMA.
bool suitsTMA(CopyAsyncOp copy);

/// Whether it suits TMA, and all blocks of the kernel's cluster make the same
/// copies with it, so that each can load a share for all.
bool suitsMulticast(CopyAsyncOp copy);

/// The stores of a `wgmma` kernel that can go on until it ends: each runs once,
/// and is the last access through its pointer.
SmallVector<StoreOp> findFinalStores(func::FuncOp function);

/// Turns those into `tile.store_async`s, with `slots` panels for each warp.
void storeThroughTMA(ArrayRef<StoreOp> stores, int64_t slots);

} // namespace tilewright::tile

#endif // TILEWRIGHT_DIALECT_TILE_TRANSFORMS_TMA_H
