//===- Ordering.cpp - Scans and sorts, as steps within warps --------------===//
//
// A scan makes one trip through shared memory, with only its warps' totals.
// `tile.span_ends` lists the steps.
//
// A sort is a bitonic network, each step of which pairs the columns that differ
// in one bit. Low bits are used most, so each thread starts with neighbouring
// columns. Before a step that would pair two warps, the tile moves to a layout
// in which the high bits are within a warp, and back when it needs to.
//
//===----------------------------------------------------------------------===//

#include "Ordering.h"
#include "tilewright/Dialect/Tile/Combiners.h"
#include "tilewright/Dialect/Tile/OrderingOps.h"

#include "mlir/IR/PatternMatch.h"

namespace tilewright::tile {
namespace {

LayoutAttr attributeOf(MLIRContext *context, const Spreads &spreads) {
  return LayoutAttr::get(context, spreads.first, spreads.second);
}

Value moveTo(OpBuilder &builder, Value tile, LayoutAttr layout) {
  if (layoutOf(tile) == layout)
    return tile;
  return RelayoutOp::create(builder, tile.getLoc(),
                            typeOf(tile).cloneWithEncoding(layout), tile);
}

SmallVector<Value> scanLike(OpBuilder &builder, ScanOp op, ValueRange sources) {
  Operation *copy = builder.clone(*op);
  copy->setOperands(sources);
  for (auto [result, source] : llvm::zip(copy->getResults(), sources))
    result.setType(source.getType());
  return copy->getResults();
}

void split(ScanOp op, int64_t threads) {
  IRRewriter rewriter(op);
  Location loc = op.getLoc();
  unsigned axis = op.getAxis();
  Value first = op.getSources()[0];
  SmallVector<int64_t, 2> shape(typeOf(first).getShape());
  LayoutAttr layout = layoutOf(first);
  if (!isNested(layout.along(axis)))
    layout = attributeOf(
        op.getContext(),
        blockedLayout(shape[0], shape[1], elementBits(first), threads));
  SmallVector<Value> state = scanLike(
      rewriter, op, llvm::map_to_vector(op.getSources(), [&](Value source) {
        return moveTo(rewriter, source, layout);
      }));

  if (Spread spread = layout.along(axis); spread.warps.bits) {
    shape[axis] = countSpans(spread);
    auto ends = llvm::map_to_vector(state, [&](Value tile) -> Value {
      auto type = RankedTensorType::get(
          shape, typeOf(tile).getElementType(),
          layout.with(axis, SpanEndsOp::spreadFor(spread)));
      return SpanEndsOp::create(rewriter, loc, type, tile, axis);
    });
    for (Value &tile : ends)
      tile = moveTo(rewriter, tile,
                    layout.with(axis, SpanStartsOp::spreadFor(spread)));
    SmallVector<Value> starts = scanLike(rewriter, op, ends);
    for (auto [n, tile] : llvm::enumerate(starts))
      tile = SpanStartsOp::create(
          rewriter, loc, state[n].getType(), tile,
          arith::ConstantOp::create(rewriter, loc, op.getIdentity(n)), axis);
    state = applyRegion(rewriter, op, starts, state);
  }
  for (auto [tile, result] : llvm::zip(state, op.getResults()))
    tile = moveTo(rewriter, tile, layoutOf(result));
  rewriter.replaceOp(op, state);
}

/// A spread of the same threads, whose warps differ in none of the bits of a
/// column that those of `blocked` do.
Spread withOtherWarps(const Spread &blocked) {
  Spread other = blocked;
  other.run = 1;
  other.step = blocked.lanes.size() * blocked.warps.size();
  // Lanes that are neighbours use all the banks of shared memory.
  bool lanesComeFirst = blocked.warps.size() <= blocked.count;
  other.lanes.stride = lanesComeFirst ? 1 : blocked.warps.size();
  other.warps.stride = lanesComeFirst ? blocked.lanes.size() : 1;
  return other;
}

LogicalResult split(SortOp op, const Config &config) {
  /// The columns of one thread, if the kernel has no grid that says.
  constexpr int64_t kUsualRun = 8;
  RankedTensorType type = op.getSource().getType();
  int64_t rows = type.getDimSize(0), cols = type.getDimSize(1);
  if (!llvm::isPowerOf2_64(cols))
    return op.emitOpError("needs a width that is a power of two on a GPU, not ")
           << cols;
  int64_t across =
      std::clamp<int64_t>(config.grid ? config.grid->across : cols / kUsualRun,
                          1, std::min(cols, config.threads));
  ThreadGrid grid = {config.threads / across, across, cols / across};
  LayoutAttr blocked = attributeOf(op.getContext(), grid.layout(rows, cols));
  LayoutAttr other = blocked.with(1, withOtherWarps(blocked.getCols()));

  IRRewriter rewriter(op);
  Location loc = op.getLoc();
  Value keys = moveTo(rewriter, op.getSource(), blocked);
  auto exchange = [&](int64_t distance, int64_t reversed) {
    auto [inRegister, inLane] =
        CompareExchangeOp::bitsFor(layoutOf(keys).getCols(), distance);
    if (!inRegister && !inLane)
      keys =
          moveTo(rewriter, keys, layoutOf(keys) == blocked ? other : blocked);
    keys = CompareExchangeOp::create(rewriter, loc, keys.getType(), keys,
                                     distance, reversed);
  };
  // Sorts each group of `size` columns that rises and then falls.
  auto merge = [&](int64_t size, int64_t reversed) {
    for (int64_t distance = size / 2; distance; distance /= 2)
      exchange(distance, reversed);
  };
  auto kept =
      static_cast<int64_t>(llvm::PowerOf2Ceil(op.getType().getDimSize(1)));
  for (int64_t size = 2; size <= kept; size *= 2)
    merge(size, size);
  // Of a group that rises and one that falls, the lesser of each pair are the
  // least of both. The CUDA compiler drops the work on the others' registers.
  for (int64_t distance = kept; distance < cols; distance *= 2) {
    exchange(distance, 0);
    merge(kept, 2 * distance);
  }

  keys = moveTo(rewriter, keys, blocked);
  Value zero = arith::ConstantIndexOp::create(rewriter, loc, 0);
  auto crop = [&](RankedTensorType to) {
    keys = typeOf(keys).getShape() == to.getShape()
               ? moveTo(rewriter, keys, cast<LayoutAttr>(to.getEncoding()))
               : ExtractOp::create(rewriter, loc, to, keys, zero, zero);
  };
  // Only the threads that hold the result write it to shared memory.
  if (int64_t width = std::max(kept, grid.run); width < cols)
    crop(RankedTensorType::get(
        {rows, width}, type.getElementType(),
        blocked.with(1, *resized(blocked.getCols(), width))));
  crop(op.getType());
  if (zero.use_empty())
    rewriter.eraseOp(zero.getDefiningOp());
  rewriter.replaceOp(op, keys);
  return success();
}

} // namespace

bool scansRows(func::FuncOp function) {
  return function
      .walk([](ScanOp op) { return WalkResult(failure(op.getAxis() == 0)); })
      .wasInterrupted();
}

Spreads withAdjacentRows(Spreads spreads) {
  Spread &rows = spreads.first;
  rows.run = rows.count;
  rows.step *= rows.count;
  rows.lanes.stride *= rows.count;
  rows.warps.stride *= rows.count;
  return spreads;
}

LogicalResult splitScansAndSorts(func::FuncOp function) {
  Config config = Config::of(function);
  SmallVector<Operation *> ops;
  function.walk([&](Operation *op) {
    if (isa<ScanOp, SortOp>(op))
      ops.push_back(op);
  });
  for (Operation *op : ops)
    if (auto scan = dyn_cast<ScanOp>(op))
      split(scan, config.threads);
    else if (failed(split(cast<SortOp>(op), config)))
      return failure();
  return success();
}

} // namespace tilewright::tile
