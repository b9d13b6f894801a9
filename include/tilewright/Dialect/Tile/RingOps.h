//===- RingOps.h - The asynchronous ops of sm_90 --------------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_RINGOPS_H
#define TILEWRIGHT_DIALECT_TILE_RINGOPS_H

#include "tilewright/Dialect/Tile/TileDialect.h"

#define GET_OP_CLASSES
#include "tilewright/Dialect/Tile/RingOps.h.inc"

namespace tilewright::tile {

/// Whether a `tile.store_async` can take this tile, which has a layout.
bool suitsStoreRing(Value tile);

/// Whether threads read a buffer of shared memory themselves, and not only
/// through `wgmma`.
bool isReadByThreads(Value buffer);

} // namespace tilewright::tile

#endif // TILEWRIGHT_DIALECT_TILE_RINGOPS_H
