//===- SharedOps.cpp - Shared memory --------------------------------------===//

#include "Verifiers.h"

#include "mlir/IR/Builders.h"

#define GET_OP_CLASSES
#include "tilewright/Dialect/Tile/SharedOps.cpp.inc"

namespace tilewright::tile {
namespace {

/// The op reaches the elements of `tile` in its buffer, through its view.
template <typename Op>
LogicalResult verifyAccess(Op op, Value tile, bool isWhole) {
  return failure(failed(verifyViewOf(op, op.getView(), tile, isWhole)) ||
                 failed(verifyViewFits(op, op.getView(),
                                       op.getBuffer().getType().getBytes())));
}

/// An operand of `op` is `rows` by `cols`, in registers or through `view`.
LogicalResult verifyOperand(MmaOp op, Value operand, ViewAttr view,
                            int64_t rows, int64_t cols) {
  if (!view) {
    RankedTensorType type = typeOf(operand);
    if (type.getDimSize(0) == rows &&
        type.getElementType() == op.getOperandType())
      return success();
  } else if (Geometry geometry = view.getGeometry();
             geometry.rows.extent == rows && geometry.cols.extent == cols &&
             8 * geometry.elementBytes == elementBits(op.getOperandType())) {
    return verifyViewFits(op, view,
                          cast<SharedType>(operand.getType()).getBytes());
  }
  return op.emitOpError("expects an operand of ")
         << rows << 'x' << cols << " elements of " << op.getOperandType();
}

} // namespace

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

LogicalResult AllocSharedOp::verify() {
  if (getSwizzled() && getOffset().value_or(0) % hw::kSwizzleAlignment)
    return emitOpError("is swizzled, and so must start at a multiple of ")
           << hw::kSwizzleAlignment;
  return success();
}

LogicalResult SlotOp::verify() {
  if (getRing().getType().getBytes() % getType().getBytes())
    return emitOpError("expects a whole number of slots, but has ")
           << getRing().getType() << " and " << getType();
  return success();
}

LogicalResult WriteSharedOp::verify() {
  if (!getRect().empty() && getRect().size() != 4)
    return emitOpError("expects a rectangle of four indices, or none");
  return verifyAccess(*this, getValue(), true);
}

LogicalResult MaxSharedOp::verify() {
  return verifyAccess(*this, getValues(), false);
}

TileSets MaxSharedOp::getLayoutPeers() {
  return {{getRows(), getCols(), getValues()}};
}

LogicalResult ReadSharedOp::verify() {
  TypeRange origin = getOrigin().getTypes();
  Type positions = getType().clone(IntegerType::get(getContext(), 32));
  if (!origin.empty() && (origin.size() != 2 || origin[0] != origin[1] ||
                          (!origin[0].isIndex() && origin[0] != positions)))
    return emitOpError("expects as its origin nothing, two indices, or two of ")
           << positions;
  return verifyAccess(*this, getResult(), origin.empty());
}

LogicalResult CopyAsyncOp::verify() {
  return failure(failed(verifyPointee(*this, getBase(),
                                      8 * getView().getElementBytes())) ||
                 failed(verifyViewFits(*this, getView(),
                                       getBuffer().getType().getBytes())));
}

LogicalResult MmaOp::verify() {
  const hw::MmaInstruction *mma = findMma(getOperandType());
  std::string sums;
  llvm::raw_string_ostream(sums) << getType().getElementType();
  if (!mma || mma->accumulator != sums)
    return emitOpError("has no tensor-core instruction that sums ")
           << getOperandType() << " in " << getType().getElementType();
  if (isTile(getLhs()) == getLhsView().has_value())
    return emitOpError(
        "expects 'lhs_view' if and only if 'lhs' is in shared memory");
  int64_t k = isTile(getLhs()) ? typeOf(getLhs()).getDimSize(1)
                               : getLhsView()->getGeometry().cols.extent;
  if (k % mma->k)
    return emitOpError("expects K to be a multiple of ")
           << mma->k << ", but has " << k;
  return failure(failed(verifyOperand(*this, getLhs(), getLhsViewAttr(),
                                      getType().getDimSize(0), k)) ||
                 failed(verifyOperand(*this, getRhs(), getRhsView(), k,
                                      getType().getDimSize(1))));
}

} // namespace tilewright::tile
