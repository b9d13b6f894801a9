//===- RingOps.cpp - Warps that load for the others -----------------------===//

#include "tilewright/Dialect/Tile/TileDialect.h"

#include "mlir/IR/Builders.h"

#define GET_OP_CLASSES
#include "tilewright/Dialect/Tile/RingOps.cpp.inc"

namespace tilewright::tile {

void TileDialect::registerRingOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/Tile/RingOps.cpp.inc"
      >();
}

Allocation RingOp::getAllocation() {
  return {Allocation::Reserve, hw::Space::Shared,
          static_cast<int64_t>(getSlots() * (getSlotBytes() + kBarrierBytes)),
          hw::kSwizzleAlignment, getOffsetAttr()};
}

void RingOp::setPlace(int64_t offset, function_ref<Value(int64_t)>) {
  setOffset(offset);
}

} // namespace tilewright::tile
