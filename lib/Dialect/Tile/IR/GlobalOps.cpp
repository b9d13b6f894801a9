//===- GlobalOps.cpp - Global memory --------------------------------------===//

#include "Verifiers.h"

#include "mlir/IR/Builders.h"

#define GET_OP_CLASSES
#include "tilewright/Dialect/Tile/GlobalOps.cpp.inc"

namespace tilewright::tile {
namespace {

/// `whole` counts the operands without a clip, and `clipped` those with one.
template <typename Op>
LogicalResult verifyWindow(Op op, unsigned whole, unsigned clipped) {
  if (op->getNumOperands() != whole && op->getNumOperands() != clipped)
    return op.emitOpError("expects ")
           << whole << " or " << clipped << " operands";
  if (!llvm::isPowerOf2_32(op.getAlignment()))
    return op.emitOpError("expects a power of two as its alignment, but has ")
           << op.getAlignment();
  if (op.getAlignment() > 1 && !op.isClipped())
    return op.emitOpError("may have an alignment only with 'from'");
  return verifyPointee(op, op.getBase(), elementBits(op.getTile()));
}

/// Passes move a window by changing its offset and its valid extents. That
/// would not move a clipped one's corner, or keep its alignment.
AxisMap axesOfWindow(GlobalWindowOpInterface op) {
  if (!op.isClipped())
    return {};
  return {.mixed = {{op.getTile(), 0}, {op.getTile(), 1}}};
}

} // namespace

void TileDialect::registerGlobalOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/Tile/GlobalOps.cpp.inc"
      >();
}

LogicalResult LoadOp::verify() {
  if (getOnce() && !isClipped())
    return emitOpError("may have 'once' only with 'from'");
  return verifyWindow(*this, 6, 10);
}

AxisMap LoadOp::getAxes() { return axesOfWindow(*this); }

LogicalResult StoreOp::verify() {
  if (getAccumulate() && isClipped())
    return emitOpError("cannot have both 'accumulate' and 'from'");
  return verifyWindow(*this, 7, 9);
}

AxisMap StoreOp::getAxes() { return axesOfWindow(*this); }

LogicalResult LoadEachOp::verify() {
  return verifyPointee(*this, getBase(), elementBits(getType()));
}

TileSets LoadEachOp::getLayoutPeers() {
  return {{getOffsets(), getEnabled(), getResult()}};
}

LogicalResult StoreEachOp::verify() {
  if (getCombiner() &&
      !canCombine(*getCombiner(), getValue().getType().getElementType()))
    return emitOpError("cannot apply '")
           << stringifyEnum(*getCombiner()) << "' to " << getValue().getType();
  return verifyPointee(*this, getBase(), elementBits(getValue()));
}

TileSets StoreEachOp::getLayoutPeers() {
  return {{getOffsets(), getEnabled(), getValue()}};
}

LogicalResult LoadScalarOp::verify() {
  return verifyPointee(*this, getBase(), elementBits(getType()));
}

LogicalResult ArriveOp::verify() {
  if (getBase().getType().getElementType().isSignlessInteger(32))
    return success();
  return emitOpError("expects a pointer to i32, but has ")
         << getBase().getType();
}

} // namespace tilewright::tile
