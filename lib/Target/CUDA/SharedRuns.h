//===- SharedRuns.h - How wide an access to shared memory can be ----------===//

#ifndef TILEWRIGHT_TARGET_CUDA_SHAREDRUNS_H
#define TILEWRIGHT_TARGET_CUDA_SHAREDRUNS_H

#include "tilewright/Dialect/Tile/TileDialect.h"

namespace tilewright::cuda {

/// How many elements one access can move, from column `first` of the view.
int64_t sharedWidth(Value tile, tile::ViewAttr view,
                    std::optional<int64_t> first);

/// One access reads `width` elements, and each goes to `repeats` neighbouring
/// columns. So 8 bytes of packed nibbles fill a run of 16, with 2 repeats.
struct SharedRun {
  int64_t width = 1, repeats = 1;
};
SharedRun runOf(tile::ReadSharedOp read);

} // namespace tilewright::cuda

#endif // TILEWRIGHT_TARGET_CUDA_SHAREDRUNS_H
