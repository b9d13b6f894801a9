//===- Staging.h - Tiles in shared memory ---------------------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_TRANSFORMS_STAGING_H
#define TILEWRIGHT_DIALECT_TILE_TRANSFORMS_STAGING_H

#include "tilewright/Dialect/Tile/TileDialect.h"

namespace tilewright::tile {

/// A tile that has been put in shared memory.
struct Staged {
  Value buffer;
  ViewAttr view;
};

/// Makes room for a tile, row by row. Eight rows at one column lie in different
/// banks: a factor's rows are swizzled if their length allows, and other rows
/// are an odd number of 16-byte units apart.
Staged allocateFor(OpBuilder &builder, Location loc, Value tile,
                   int64_t rowMultiple = 1);

/// Starts the copy that does the work of `load`, just before it.
Staged startCopy(LoadOp load, int64_t rowMultiple = 1);

/// The first op after `start`, in its block, that needs a copy into `buffer` to
/// be complete: one that uses the buffer, or that may overwrite the source.
Operation *firstToNeed(Operation *start, Value buffer);

} // namespace tilewright::tile

#endif // TILEWRIGHT_DIALECT_TILE_TRANSFORMS_STAGING_H
