//===- Scratch.cpp - Scratch that the input may omit ----------------------===//

#include "tilewright/Dialect/PTO/Scratch.h"
#include "OpSupport.h"

#include "tilewright/Dialect/PTO/Scratch.cpp.inc"

namespace tilewright::pto {

TileBufType scratchTile(Type elementType, int64_t rows, int64_t cols) {
  TileSpec spec;
  spec.elementType = elementType;
  // Nothing that reaches these limits fits on chip, as the planner will say.
  spec.cols = spec.validCols =
      std::clamp(roundUp(cols, elementsPerBlock(elementType)),
                 elementsPerBlock(elementType), kMaxTileElements);
  spec.rows = spec.validRows =
      std::clamp<int64_t>(rows, 1, kMaxTileElements / spec.cols);

  return TileBufType::get(elementType.getContext(), spec);
}

TileBufType scratchLike(Value tile) {
  TileBufType type = tileType(tile);
  return scratchTile(type.getElementType(), type.getRows(), type.getCols());
}

} // namespace tilewright::pto
