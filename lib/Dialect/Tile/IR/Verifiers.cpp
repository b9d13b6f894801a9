//===- Verifiers.cpp - Rules that several ops share -----------------------===//

#include "Verifiers.h"

#include "mlir/IR/TypeUtilities.h"

namespace tilewright::tile {

LogicalResult verifyAxis(Operation *op, uint32_t axis) {
  if (axis < 2)
    return success();
  return op->emitOpError("expects axis 0 or 1, but has ") << axis;
}

LogicalResult verifyMove(Operation *op, Type from, Type to, bool shapesAgree) {
  if (shapesAgree && getElementTypeOrSelf(from) == getElementTypeOrSelf(to))
    return success();
  return op->emitOpError("has types that do not go together: ")
         << from << " and " << to;
}

LogicalResult verifyPointee(Operation *op, Value base, int64_t bits) {
  Type stored = cast<PtrType>(base.getType()).getElementType();
  if (elementBits(stored) == bits)
    return success();
  return op->emitOpError("moves elements of ")
         << bits << " bits, but its pointer is to " << stored;
}

LogicalResult verifyViewOf(Operation *op, ViewAttr view, Value tile,
                           bool isWhole) {
  Geometry geometry = view.getGeometry();
  if (geometry.elementBytes == bytesOf(tile, 1) &&
      (!isWhole || (geometry.rows.extent == typeOf(tile).getDimSize(0) &&
                    geometry.cols.extent == typeOf(tile).getDimSize(1))))
    return success();
  return op->emitOpError("has a view of ")
         << geometry.rows.extent << 'x' << geometry.cols.extent
         << " elements of " << geometry.elementBytes << " bytes, for "
         << tile.getType();
}

LogicalResult verifyViewFits(Operation *op, ViewAttr view, int64_t bytes) {
  // If boxes interleave, the last whole one may reach further than the last.
  auto reach = [](const Axis &axis) {
    int64_t inWholeBoxes = axis.extent / axis.box * axis.box;
    return std::max(axis.offset(axis.extent - 1),
                    axis.offset(std::max<int64_t>(inWholeBoxes - 1, 0)));
  };
  Geometry geometry = view.getGeometry();
  int64_t end = view.getOffset() + reach(geometry.rows) + reach(geometry.cols) +
                geometry.elementBytes;
  if (end <= bytes)
    return success();
  return op->emitOpError("has a view that ends at byte ")
         << end << ", but only " << bytes << " bytes";
}

LogicalResult verifyLayoutPeers(Operation *op) {
  for (ArrayRef<Value> peers :
       cast<LayoutPeersOpInterface>(op).getLayoutPeers())
    for (Value peer : peers)
      if (typeOf(peer).getShape() != typeOf(peers[0]).getShape() ||
          layoutOf(peer) != layoutOf(peers[0]))
        return op->emitOpError("expects one shape and layout, but has ")
               << peers[0].getType() << " and " << peer.getType();
  return success();
}

} // namespace tilewright::tile
