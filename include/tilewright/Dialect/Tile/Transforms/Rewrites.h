//===- Rewrites.h - Small changes that several passes make ----------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_TRANSFORMS_REWRITES_H
#define TILEWRIGHT_DIALECT_TILE_TRANSFORMS_REWRITES_H

#include "tilewright/Dialect/Tile/TileDialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Rewrite/FrozenRewritePatternSet.h"

namespace tilewright::tile {

/// Does what `--tile-simplify` does. It gathers the patterns of every loaded op
/// when it is made, so keep one for repeated use.
class Simplifier {
public:
  explicit Simplifier(MLIRContext *context);

  void run(func::FuncOp function) const;

private:
  FrozenRewritePatternSet patterns;
};

inline void simplify(func::FuncOp function) {
  Simplifier(function.getContext()).run(function);
}

/// Does what `--tile-fit-steps` does.
void fitSteps(func::FuncOp function);

/// Gives each use of a tile that costs nothing to make its own copy, so that
/// such tiles tie no layouts or dimensions together.
void copyFreeTiles(func::FuncOp function);

/// Makes `parts` neighbouring blocks stand for each one, and returns which of
/// them a block is.
Value divideBlocks(func::FuncOp function, int64_t parts);

void setExtent(Value tile, unsigned axis, int64_t extent);
/// A tile with `value` in every element.
Value fill(OpBuilder &builder, Location loc, RankedTensorType type,
           double value);

} // namespace tilewright::tile

#endif // TILEWRIGHT_DIALECT_TILE_TRANSFORMS_REWRITES_H
