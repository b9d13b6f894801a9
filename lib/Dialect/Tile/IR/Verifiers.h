//===- Verifiers.h - Rules that several ops share -------------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_IR_VERIFIERS_H
#define TILEWRIGHT_DIALECT_TILE_IR_VERIFIERS_H

#include "tilewright/Dialect/Tile/TileDialect.h"

namespace tilewright::tile {

/// Bounds each number of a view, so that no arithmetic on one overflows.
inline constexpr int64_t kMostViewNumber = INT32_MAX / 2;

LogicalResult verifyAxis(Operation *op, uint32_t axis);

/// `to` is made of the elements of `from`, so both have one element type.
/// `shapesAgree` is the op's own rule for their shapes.
LogicalResult verifyMove(Operation *op, Type from, Type to,
                         bool shapesAgree = true);

/// Elements of `bits` may be read from `base`, or written to it.
LogicalResult verifyPointee(Operation *op, Value base, int64_t bits);

/// `view` has the width of the elements of `tile` and, if `isWhole`, its shape.
LogicalResult verifyViewOf(Operation *op, ViewAttr view, Value tile,
                           bool isWhole = true);

/// `view` ends within `bytes`.
LogicalResult verifyViewFits(Operation *op, ViewAttr view, int64_t bytes);

} // namespace tilewright::tile

#endif // TILEWRIGHT_DIALECT_TILE_IR_VERIFIERS_H
