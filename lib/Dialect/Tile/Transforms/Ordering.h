//===- Ordering.h - Scans and sorts, as steps within warps ----------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_TRANSFORMS_ORDERING_H
#define TILEWRIGHT_DIALECT_TILE_TRANSFORMS_ORDERING_H

#include "tilewright/Dialect/Tile/TileDialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright::tile {

/// Whether a kernel scans down the rows of a tile.
bool scansRows(func::FuncOp function);

/// The same threads, each with rows that are neighbours. It can then scan them
/// by itself.
Spreads withAdjacentRows(Spreads spreads);

/// Replaces each scan and sort of a kernel that has its layouts by ops that
/// stay within a warp, with relayouts between them.
LogicalResult splitScansAndSorts(func::FuncOp function);

} // namespace tilewright::tile

#endif // TILEWRIGHT_DIALECT_TILE_TRANSFORMS_ORDERING_H
