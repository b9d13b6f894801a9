//===- ValueOps.cpp - Tiles as values -------------------------------------===//

#include "Verifiers.h"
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

} // namespace

void TileDialect::registerValueOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/Tile/ValueOps.cpp.inc"
      >();
}

LogicalResult SplatOp::verify() {
  return verifyMove(*this, getScalar().getType(), getType());
}

LogicalResult IotaOp::verify() { return verifyAxis(*this, getAxis()); }

LogicalResult ItemOp::verify() {
  RankedTensorType type = getSource().getType();
  return verifyMove(*this, type, getType(), type.getNumElements() == 1);
}

LogicalResult BroadcastOp::verify() {
  auto agrees = [&](unsigned axis) {
    int64_t extent = getSource().getType().getDimSize(axis);
    return extent == 1 || extent == getType().getDimSize(axis);
  };
  return verifyMove(*this, getSource().getType(), getType(),
                    agrees(0) && agrees(1));
}

AxisMap BroadcastOp::getAxes() {
  AxisMap axes;
  for (unsigned axis : {0, 1})
    if (getSource().getType().getDimSize(axis) == getType().getDimSize(axis))
      axes.tied.push_back({{getSource(), axis}, {getResult(), axis}});
  return axes;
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
  RankedTensorType type = getSource().getType();
  return verifyMove(
      *this, type, getType(),
      llvm::equal(type.getShape(), llvm::reverse(getType().getShape())));
}

AxisMap TransposeOp::getAxes() {
  return {.tied = {{{getSource(), 0}, {getResult(), 1}},
                   {{getSource(), 1}, {getResult(), 0}}}};
}

OpFoldResult TransposeOp::fold(FoldAdaptor) {
  auto inner = getSource().getDefiningOp<TransposeOp>();
  return inner && inner.getSource().getType() == getType() ? inner.getSource()
                                                           : Value();
}

OpFoldResult MaskOp::fold(FoldAdaptor) {
  auto load =
      isZero(getOther()) ? getSource().getDefiningOp<PaddedLoadOp>() : nullptr;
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
  auto load = op.getSource().getDefiningOp<PaddedLoadOp>();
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

LogicalResult ExtractOp::verify() {
  return verifyMove(*this, getSource().getType(), getType());
}

AxisMap ExtractOp::getAxes() {
  AxisMap axes;
  for (unsigned axis : {0, 1}) {
    TileAxis from = {getSource(), axis}, to = {getResult(), axis};
    if (getSource().getType().getDimSize(axis) == getType().getDimSize(axis) &&
        constantOf(axis ? getCol() : getRow()) == 0)
      axes.tied.emplace_back(from, to);
    else
      axes.mixed.append({from, to});
  }
  return axes;
}

OpFoldResult ExtractOp::fold(FoldAdaptor) {
  bool whole = getSource().getType() == getType() && isResize(*this);
  return whole ? getSource() : Value();
}

/// Part of a loaded tile is loaded by itself. The whole may not even fit.
LogicalResult ExtractOp::canonicalize(ExtractOp op, PatternRewriter &rewriter) {
  RankedTensorType type = op.getType();
  Operation *source = op.getSource().getDefiningOp();
  if (source && source->hasTrait<UniformTile>()) {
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
  auto load = dyn_cast_or_null<PaddedLoadOp>(source);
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

LogicalResult GatherOp::verify() {
  return verifyMove(*this, getSource().getType(), getType());
}

TileSets GatherOp::getLayoutPeers() {
  return {{getRows(), getCols(), getResult()}};
}

LogicalResult ScatterMaxOp::verify() {
  RankedTensorType type = getInto().getType();
  return verifyMove(*this, type, getType(),
                    type.getShape() == getType().getShape());
}

TileSets ScatterMaxOp::getLayoutPeers() {
  return {{getRows(), getCols(), getValues()}};
}

LogicalResult OverlayOp::verify() {
  // More than any on-chip memory. The CPU target sets this many bytes aside.
  constexpr int64_t kMostBytes = int64_t(1) << 24;
  for (auto [view, tile] : {std::pair(getBelowView(), getBelow()),
                            std::pair(getAboveView(), getAbove())}) {
    if (view.getSwizzled())
      return emitOpError("cannot have a swizzled view");
    if (failed(verifyViewOf(*this, view, tile)) ||
        failed(verifyViewFits(*this, view, kMostBytes)))
      return failure();
  }
  RankedTensorType type = getBelow().getType();
  return verifyMove(*this, type, getType(),
                    type.getShape() == getType().getShape());
}

LogicalResult ConvertOp::verify() {
  auto from = dyn_cast<RankedTensorType>(getSource().getType());
  if (from ? from.clone(getElementTypeOrSelf(getType())) == getType()
           : !isTile(getResult()))
    return success();
  return emitOpError("may change only the element type, but has ")
         << getSource().getType() << " and " << getType();
}

LogicalResult DotOp::verify() {
  RankedTensorType lhs = getLhs().getType(), rhs = getRhs().getType();
  int64_t k = lhs.getDimSize(1);
  if (k != rhs.getDimSize(0) || lhs.getDimSize(0) != getType().getDimSize(0) ||
      rhs.getDimSize(1) != getType().getDimSize(1))
    return emitOpError("expects MxK, KxN and MxN, but has ")
           << getOperandTypes();
  if (lhs.getElementType() != rhs.getElementType() ||
      isa<FloatType>(lhs.getElementType()) !=
          isa<FloatType>(getType().getElementType()))
    return emitOpError("expects operands of one type, and sums of the same "
                       "kind, but has ")
           << getOperandTypes();
  if (const hw::MmaInstruction *mma = findMma(*this); mma && k % mma->k)
    return emitOpError("expects K to be a multiple of ")
           << mma->k << ", but has " << k;
  return success();
}

AxisMap DotOp::getAxes() {
  AxisMap axes = {.tied = {{{getLhs(), 0}, {getResult(), 0}},
                           {{getRhs(), 1}, {getResult(), 1}},
                           {{getLhs(), 1}, {getRhs(), 0}}},
                  .reduced = {{getLhs(), 1}}};
  axes.tieBoth(getAddend(), getResult());
  return axes;
}

TileSets DotOp::getLayoutPeers() { return {{getAddend(), getResult()}}; }

LogicalResult RelayoutOp::verify() {
  RankedTensorType type = getSource().getType();
  return verifyMove(*this, type, getType(),
                    type.getShape() == getType().getShape());
}

} // namespace tilewright::tile
