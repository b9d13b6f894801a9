//===- Persist.h - Lets a block do the work of many -----------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_TRANSFORMS_PERSIST_H
#define TILEWRIGHT_DIALECT_TILE_TRANSFORMS_PERSIST_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright::tile {

/// Whether its blocks are independent, and all take about as long. Otherwise
/// the hardware deals them out better, as multiprocessors come free.
bool suitsPersistence(mlir::func::FuncOp function);

/// Puts the body in a loop over every `blocks`-th block from this one on, and
/// says in its `tile.config` that no more are to be launched.
void makePersistent(mlir::func::FuncOp function, int64_t blocks);

/// Whether `loop` is that one.
bool loopsOverBlocks(mlir::scf::ForOp loop);

} // namespace tilewright::tile

#endif // TILEWRIGHT_DIALECT_TILE_TRANSFORMS_PERSIST_H
