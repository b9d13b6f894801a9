//===- OrderingOps.cpp - Sorts, and the steps of sorts and scans ----------===//

#include "tilewright/Dialect/Tile/OrderingOps.h"
#include "Verifiers.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"

#define GET_OP_CLASSES
#include "tilewright/Dialect/Tile/OrderingOps.cpp.inc"

namespace tilewright::tile {
namespace {

LogicalResult verifyKeys(Operation *op, RankedTensorType type) {
  Type element = type.getElementType();
  if (element.isSignlessInteger(32) || element.isSignlessInteger(64))
    return success();
  return op->emitOpError("sorts only i32 and i64, but is given ") << element;
}

/// `ends` has one element for each span of `whole`, and lies as `Op` wants it.
template <typename Op>
LogicalResult verifySpans(Op op, Value whole, Value ends) {
  unsigned axis = op.getAxis();
  if (failed(verifyAxis(op, axis)))
    return failure();
  LayoutAttr layout = layoutOf(whole);
  if (!layout || !isNested(layout.along(axis)))
    return op.emitOpError("needs a layout in which warps hold spans in turn");
  Spread spread = layout.along(axis);
  return verifyMove(op, op.getSource().getType(), op.getType(),
                    layoutOf(ends) ==
                            layout.with(axis, Op::spreadFor(spread)) &&
                        typeOf(ends).getDimSize(axis) == countSpans(spread) &&
                        typeOf(ends).getDimSize(1 - axis) ==
                            typeOf(whole).getDimSize(1 - axis));
}

} // namespace

bool isNested(const Spread &spread) {
  int64_t span = spread.run * spread.lanes.size();
  return (!spread.lanes.bits || spread.lanes.stride == spread.run) &&
         (!spread.warps.bits || spread.warps.stride == span) &&
         spread.count % spread.run == 0 &&
         (spread.count == spread.run ||
          spread.step == span * spread.warps.size());
}

LogicalResult SortOp::verify() {
  RankedTensorType from = getSource().getType(), to = getType();
  if (failed(verifyKeys(*this, from)))
    return failure();
  return verifyMove(*this, from, to,
                    from.getDimSize(0) == to.getDimSize(0) &&
                        from.getDimSize(1) >= to.getDimSize(1));
}

std::pair<int64_t, int64_t> CompareExchangeOp::bitsFor(const Spread &spread,
                                                       int64_t distance) {
  for (int64_t bit = 1; bit < spread.count; bit *= 2)
    if (spread.position(0, bit) == distance)
      return {bit, 0};
  for (int64_t bit = 1; bit < hw::kWarpSize; bit *= 2)
    if (spread.position(bit, 0) == distance)
      return {0, bit};
  return {0, 0};
}

LogicalResult CompareExchangeOp::verify() {
  if (failed(verifyKeys(*this, getType())) ||
      failed(verifyMove(*this, getSource().getType(), getType(),
                        getSource().getType() == getType())))
    return failure();
  LayoutAttr layout = layoutOf(getSource());
  if (layout && llvm::isPowerOf2_32(getDistance()) &&
      llvm::isPowerOf2_64(layout.getCols().count) &&
      bitsFor(layout.getCols(), getDistance()) != std::pair<int64_t, int64_t>())
    return success();
  return emitOpError("needs a layout in which one warp holds columns that are ")
         << getDistance() << " apart";
}

Spread SpanEndsOp::spreadFor(const Spread &spread) {
  ThreadField warps = spread.warps;
  warps.stride = warps.bits ? 1 : 0;
  return {spread.count / spread.run, 1, warps.size(), {}, warps};
}

LogicalResult SpanEndsOp::verify() {
  return verifySpans(*this, getSource(), getResult());
}

Spread SpanStartsOp::spreadFor(const Spread &spread) {
  ThreadField lanes = spread.lanes;
  lanes.stride = lanes.bits ? 1 : 0;
  int64_t count = llvm::divideCeilSigned(countSpans(spread), lanes.size());
  return {count, 1, lanes.size(), lanes, {}};
}

LogicalResult SpanStartsOp::verify() {
  if (failed(verifyMove(*this, getFirst().getType(), getType())))
    return failure();
  return verifySpans(*this, getResult(), getSource());
}

} // namespace tilewright::tile
