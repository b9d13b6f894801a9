//===- Handles.h - Makes handles, for rewrites of ops ---------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_HANDLES_H
#define TILEWRIGHT_DIALECT_PTO_HANDLES_H

#include "tilewright/Dialect/PTO/PTODialect.h"

#include "mlir/IR/Builders.h"

namespace tilewright::pto {

/// The valid rows and columns that a handle has at the builder's position.
std::pair<Value, Value> readValidShape(OpBuilder &builder, Location loc,
                                       Value handle);

/// Another handle to the same elements, all of them valid.
Value asWhole(OpBuilder &builder, Location loc, Value handle);

/// The top left part of `handle` as a tile of `type`, whose dynamic valid
/// extents are `rows` and `cols`. The others may be null.
Value withValidShape(OpBuilder &builder, Location loc, Value handle,
                     TileBufType type, Value rows, Value cols);

/// A new automatic tile, all of it valid.
Value allocate(OpBuilder &builder, Location loc, const TileSpec &spec);

/// A new automatic tile with the type of `model`, and its present valid shape.
Value allocateLike(OpBuilder &builder, Location loc, Value model);

/// A new automatic tile that holds all the elements of one in `vec`.
Value copyOf(OpBuilder &builder, Location loc, Value tile);

/// For a routine that works only in place: makes `dst`, an operand of `op`, a
/// view of `src`. That is done only where no other op can tell the difference.
void shareStorage(RewriterBase &rewriter, Operation *op, Value dst, Value src);

} // namespace tilewright::pto

#endif // TILEWRIGHT_DIALECT_PTO_HANDLES_H
