//===- SplitK.h - Deals a loop's iterations out to blocks -----------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_TRANSFORMS_SPLITK_H
#define TILEWRIGHT_DIALECT_TILE_TRANSFORMS_SPLITK_H

#include "tilewright/Heuristics/Split.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright::tile {

/// The longest of the kernel's outermost loops that can be split, if any: one
/// that only accumulates, and comes before all stores, or one that carries
/// nothing, and holds all stores.
mlir::scf::ForOp findLoopToSplit(mlir::func::FuncOp function);

SplitOption describeSplitK(mlir::scf::ForOp loop);

void splitK(mlir::scf::ForOp loop, int64_t parts);

} // namespace tilewright::tile

#endif // TILEWRIGHT_DIALECT_TILE_TRANSFORMS_SPLITK_H
