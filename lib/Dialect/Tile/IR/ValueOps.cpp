//===- ValueOps.cpp - Ops on tiles as values ------------------------------===//

#include "tilewright/Dialect/Tile/TileDialect.h"
#include "tilewright/Support/Values.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/TypeUtilities.h"

#define GET_OP_CLASSES
#include "tilewright/Dialect/Tile/ValueOps.cpp.inc"

namespace tilewright::tile {
namespace {

/// Moves the insertion point to where `load` can be made again with `operands`:
/// at the load itself if they exist there, or else at `user`, if memory cannot
/// have changed on the way.
LogicalResult findPlaceToReload(PatternRewriter &rewriter, LoadOp load,
                                Operation *user,
                                MutableArrayRef<Value> operands) {
  DominanceInfo dominance;
  if (llvm::all_of(operands, [&](Value operand) {
        return dominance.properlyDominates(operand, load);
      })) {
    rewriter.setInsertionPoint(load);
    return success();
  }
  Operation *last = load->getBlock()->findAncestorOpInBlock(*user);
  for (Operation *op = load; op != last->getNextNode(); op = op->getNextNode())
    if (writesGlobal(op))
      return failure();
  return success();
}

/// Whether `extent` is known to cut nothing from `valid` elements of `size`.
bool keepsAll(Value extent, Value valid, int64_t size) {
  return constantOf(extent) >=
             std::min(constantOf(valid).value_or(size), size) ||
         areEquivalent(extent, valid);
}

/// For an op that makes one result of its first operand's elements.
LogicalResult verifyMove(Operation *op, bool shapesAgree = true) {
  Type from = op->getOperand(0).getType(), to = op->getResult(0).getType();
  if (shapesAgree && getElementTypeOrSelf(from) == getElementTypeOrSelf(to))
    return success();
  return op->emitOpError("has types that do not go together: ")
         << from << " and " << to;
}

LogicalResult verifyAxis(Operation *op, uint32_t axis) {
  if (axis < 2)
    return success();
  return op->emitOpError("expects axis 0 or 1, but has ") << axis;
}

} // namespace

void TileDialect::registerValueOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/Tile/ValueOps.cpp.inc"
      >();
}

LogicalResult SplatOp::verify() {
  return verifyMove(*this, !isTile(getScalar()));
}

LogicalResult IotaOp::verify() { return verifyAxis(*this, getAxis()); }

LogicalResult ItemOp::verify() {
  return verifyMove(*this, !isTile(getResult()));
}

LogicalResult BroadcastOp::verify() {
  auto agrees = [&](unsigned axis) {
    int64_t extent = getSource().getType().getDimSize(axis);
    return extent == 1 || extent == getType().getDimSize(axis);
  };
  return verifyMove(*this, agrees(0) && agrees(1));
}

OpFoldResult BroadcastOp::fold(FoldAdaptor) {
  return getSource().getType() == getType() ? getSource() : Value();
}

void TransposeOp::build(OpBuilder &builder, OperationState &state,
                        Value source) {
  RankedTensorType type = typeOf(source);
  build(builder, state, type.clone({type.getDimSize(1), type.getDimSize(0)}),
        source);
}

LogicalResult TransposeOp::verify() {
  return verifyMove(*this, llvm::equal(getSource().getType().getShape(),
                                       llvm::reverse(getType().getShape())));
}

OpFoldResult TransposeOp::fold(FoldAdaptor) {
  auto inner = getSource().getDefiningOp<TransposeOp>();
  return inner && inner.getSource().getType() == getType() ? inner.getSource()
                                                           : Value();
}

OpFoldResult MaskOp::fold(FoldAdaptor) {
  auto load =
      isZero(getOther()) ? getSource().getDefiningOp<LoadOp>() : nullptr;
  if (getOther().getDefiningOp<UndefOp>() || getOther() == getSource() ||
      (keepsAll(getRows(), load ? load.getRows() : Value(),
                getType().getDimSize(0)) &&
       keepsAll(getCols(), load ? load.getCols() : Value(),
                getType().getDimSize(1))))
    return getSource();
  return {};
}

/// A load masks with zeros by itself, so that its tile need not pass through
/// registers.
LogicalResult MaskOp::canonicalize(MaskOp op, PatternRewriter &rewriter) {
  if (!isZero(op.getOther()))
    return failure();
  if (auto transpose = op.getSource().getDefiningOp<TransposeOp>()) {
    Value source = transpose.getSource();
    Value zero = SplatOp::create(rewriter, op.getLoc(), source.getType(),
                                 op.getOther().getDefiningOp()->getOperand(0));
    rewriter.replaceOpWithNewOp<TransposeOp>(
        op, MaskOp::create(rewriter, op.getLoc(), source, op.getCols(),
                           op.getRows(), zero)
                .getResult());
    return success();
  }
  auto load = op.getSource().getDefiningOp<LoadOp>();
  std::array<Value, 2> extents = {op.getRows(), op.getCols()};
  if (!load || failed(findPlaceToReload(rewriter, load, op, extents)))
    return failure();
  IndexBuilder index{rewriter, load.getLoc()};
  rewriter.replaceOp(op,
                     LoadOp::create(rewriter, load.getLoc(), op.getType(),
                                    load.getBase(), load.getOffset(),
                                    load.getRowStride(), load.getColStride(),
                                    index.min(load.getRows(), op.getRows()),
                                    index.min(load.getCols(), op.getCols())));
  return success();
}

LogicalResult ExtractOp::verify() { return verifyMove(*this); }

OpFoldResult ExtractOp::fold(FoldAdaptor) {
  bool whole = getSource().getType() == getType() && isResize(*this);
  return whole ? getSource() : Value();
}

/// Part of a loaded tile is loaded by itself. The whole may not even fit.
LogicalResult ExtractOp::canonicalize(ExtractOp op, PatternRewriter &rewriter) {
  RankedTensorType type = op.getType();
  Operation *source = op.getSource().getDefiningOp();
  if (isa_and_nonnull<UndefOp, SplatOp>(source)) {
    Operation *copy = rewriter.clone(*source);
    copy->getResult(0).setType(type);
    rewriter.replaceOp(op, copy);
    return success();
  }
  if (auto transpose = dyn_cast_or_null<TransposeOp>(source)) {
    Value part = ExtractOp::create(
        rewriter, op.getLoc(),
        type.clone({type.getDimSize(1), type.getDimSize(0)}),
        transpose.getSource(), op.getCol(), op.getRow(), op.getMayBeNegative());
    rewriter.replaceOpWithNewOp<TransposeOp>(op, part);
    return success();
  }
  auto load = dyn_cast_or_null<LoadOp>(source);
  std::array<Value, 2> origin = {op.getRow(), op.getCol()};
  if (!load || op.getMayBeNegative() ||
      failed(findPlaceToReload(rewriter, load, op, origin)))
    return failure();
  IndexBuilder index{rewriter, load.getLoc()};
  Value offset = index.add(index.mul(origin[0], load.getRowStride()),
                           index.mul(origin[1], load.getColStride()));
  auto remaining = [&](Value valid, unsigned axis) {
    return index.sub(
        index.min(valid, index.constant(load.getType().getDimSize(axis))),
        origin[axis]);
  };
  Value rows = remaining(load.getRows(), 0),
        cols = remaining(load.getCols(), 1);
  rewriter.replaceOp(
      op, LoadOp::create(rewriter, load.getLoc(), type, load.getBase(),
                         index.add(load.getOffset(), offset),
                         load.getRowStride(), load.getColStride(), rows, cols));
  return success();
}

LogicalResult ReduceOp::verify() {
  if (failed(verifyAxis(*this, getAxis())))
    return failure();
  unsigned kept = 1 - getAxis();
  return verifyMove(*this, getSource().getType().getDimSize(kept) ==
                               getType().getDimSize(kept));
}

LogicalResult DotOp::verify() {
  RankedTensorType lhs = getLhs().getType(), rhs = getRhs().getType();
  if (lhs.getDimSize(1) != rhs.getDimSize(0) ||
      lhs.getDimSize(0) != getType().getDimSize(0) ||
      rhs.getDimSize(1) != getType().getDimSize(1))
    return emitOpError("has shapes that do not make a product");
  if (lhs.getDimSize(1) * elementBytes(getLhs()) % kMmaDepthBytes)
    return emitOpError("needs a depth that is a multiple of ")
           << kMmaDepthBytes << " bytes";
  return success();
}

} // namespace tilewright::tile
