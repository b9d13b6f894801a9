//===- SharedOps.cpp - Ops on shared memory -------------------------------===//

#include "tilewright/Dialect/Tile/TileDialect.h"

#include "mlir/IR/Builders.h"

#define GET_OP_CLASSES
#include "tilewright/Dialect/Tile/SharedOps.cpp.inc"

namespace tilewright::tile {

void TileDialect::registerSharedOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/Tile/SharedOps.cpp.inc"
      >();
}

Allocation AllocSharedOp::getAllocation() {
  return {Allocation::Tile, hw::Space::Shared, getType().getBytes(),
          getSwizzled() ? hw::kSwizzleAlignment
                        : hw::tileAlignment(hw::Space::Shared),
          getOffsetAttr()};
}

void AllocSharedOp::setPlace(int64_t offset, function_ref<Value(int64_t)>) {
  setOffset(offset);
}

} // namespace tilewright::tile
