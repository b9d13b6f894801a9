//===- OrderingOps.h - Sorts, and the steps of sorts and scans ------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_ORDERINGOPS_H
#define TILEWRIGHT_DIALECT_TILE_ORDERINGOPS_H

#include "tilewright/Dialect/Tile/TileDialect.h"

#define GET_OP_CLASSES
#include "tilewright/Dialect/Tile/OrderingOps.h.inc"

namespace tilewright::tile {

/// Whether positions count up through a run, then through the lanes, then
/// through the warps, and only then to a thread's next run. Scans need that.
bool isNested(const Spread &spread);

/// The spans that all warps hold along an axis. `tile.span_ends` defines them.
inline int64_t countSpans(const Spread &spread) {
  return spread.count / spread.run * spread.warps.size();
}

} // namespace tilewright::tile

#endif // TILEWRIGHT_DIALECT_TILE_ORDERINGOPS_H
