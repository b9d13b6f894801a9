//===- Persist.h - Lets a block do the work of many -----------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_TRANSFORMS_PERSIST_H
#define TILEWRIGHT_DIALECT_TILE_TRANSFORMS_PERSIST_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright::tile {

/// Whether its blocks are independent, and can be dealt out evenly beforehand.
/// If data decides how long each takes, the hardware deals them out better, as
/// multiprocessors come free.
bool suitsPersistence(mlir::func::FuncOp function);

/// Puts the body in a loop over one in every `blocks` blocks, and says in its
/// `tile.config` that no more are to be launched.
void makePersistent(mlir::func::FuncOp function, int64_t blocks);

/// Whether `loop` is that one.
bool loopsOverBlocks(mlir::scf::ForOp loop);

} // namespace tilewright::tile

#endif // TILEWRIGHT_DIALECT_TILE_TRANSFORMS_PERSIST_H
