//===- Combiners.h - Applies the regions of reductions to tiles -----------===//

#ifndef TILEWRIGHT_DIALECT_TILE_COMBINERS_H
#define TILEWRIGHT_DIALECT_TILE_COMBINERS_H

#include "tilewright/Dialect/Tile/TileDialect.h"

namespace tilewright::tile {

/// The combiner that an op of `arith` applies, if it is one.
std::optional<Combiner> combinerOf(Operation *op);

/// Whether the regions of two ops compute the same function.
bool combineAlike(CombiningOpInterface a, CombiningOpInterface b);

/// Applies an op's region to two states of tiles, position by position.
SmallVector<Value> applyRegion(OpBuilder &builder, CombiningOpInterface op,
                               ValueRange first, ValueRange second);

/// Replaces each combining op under `root` that `isWanted` by elementwise ops
/// and `tile.extract`s, and returns whether there was any. A reduction becomes
/// a tree, and a scan takes log2(n) shifts. There must be no layouts yet.
bool expandCombiningOps(Operation *root,
                        function_ref<bool(CombiningOpInterface)> isWanted);

} // namespace tilewright::tile

#endif // TILEWRIGHT_DIALECT_TILE_COMBINERS_H
