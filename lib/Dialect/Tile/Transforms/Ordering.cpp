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

/// Builds the steps of a network on some keys.
class Network {
public:
  Network(SortOp op, const ThreadGrid &grid)
      : builder(op), loc(op.getLoc()), grid(grid), keys(op.getSource()) {
    keys = moveTo(builder, keys, home(cols()));
  }

  int64_t cols() const { return typeOf(keys).getDimSize(1); }
  void exchange(int64_t distance, int64_t reversed);
  /// Sorts each group of `size` columns, which must rise and then fall.
  void merge(int64_t size, int64_t reversed) {
    for (int64_t distance = size / 2; distance; distance /= 2)
      exchange(distance, reversed);
  }
  /// Drops the registers past a width, if there are any.
  void crop(int64_t width);
  Value finish(RankedTensorType type) {
    crop(std::max<int64_t>(llvm::PowerOf2Ceil(type.getDimSize(1)), grid.run));
    return typeOf(keys).getShape() == type.getShape()
               ? moveTo(builder, keys, cast<LayoutAttr>(type.getEncoding()))
               : extract(type);
  }

private:
  LayoutAttr home(int64_t width) const {
    return attributeOf(loc.getContext(),
                       grid.layout(typeOf(keys).getDimSize(0), width));
  }
  Value extract(RankedTensorType type) {
    Value zero = arith::ConstantIndexOp::create(builder, loc, 0);
    return ExtractOp::create(builder, loc, type, keys, zero, zero);
  }

  OpBuilder builder;
  Location loc;
  ThreadGrid grid;
  Value keys;
};

void Network::exchange(int64_t distance, int64_t reversed) {
  auto [inRegister, inLane] =
      CompareExchangeOp::bitsFor(layoutOf(keys).getCols(), distance);
  if (LayoutAttr usual = home(cols()); !inRegister && !inLane)
    keys = moveTo(builder, keys,
                  layoutOf(keys) == usual
                      ? usual.with(1, withOtherWarps(usual.getCols()))
                      : usual);
  keys = CompareExchangeOp::create(builder, loc, keys.getType(), keys, distance,
                                   reversed);
}

void Network::crop(int64_t width) {
  if (width >= cols())
    return;
  LayoutAttr usual = home(cols());
  keys = moveTo(builder, keys, usual);
  keys = extract(RankedTensorType::get(
      {typeOf(keys).getDimSize(0), width}, typeOf(keys).getElementType(),
      usual.with(1, *resized(usual.getCols(), width))));
}

LogicalResult split(SortOp op, const Config &config) {
  /// The columns of one thread, if the kernel has no grid that says.
  constexpr int64_t kUsualRun = 8;
  int64_t cols = op.getSource().getType().getDimSize(1);
  if (!llvm::isPowerOf2_64(cols))
    return op.emitOpError("needs a width that is a power of two on a GPU, not ")
           << cols;
  auto kept =
      static_cast<int64_t>(llvm::PowerOf2Ceil(op.getType().getDimSize(1)));
  int64_t across =
      std::clamp<int64_t>(config.grid ? config.grid->across : cols / kUsualRun,
                          1, std::min(cols, config.threads));
  ThreadGrid grid = {config.threads / across, across, cols / across};
  // A thread may have several runs, if no group of `kept` needs two warps.
  if (config.grid &&
      kept <= config.grid->run * std::min<int64_t>(across, hw::kWarpSize))
    grid.run = std::min(grid.run, config.grid->run);

  // Of a group that rises and one that falls, the lesser of each pair are the
  // least of both. The groups that one thread holds are paired first, and the
  // CUDA compiler then drops the work on the registers of the greater.
  int64_t firstRuns = grid.run * across;
  SmallVector<int64_t> distances;
  for (int64_t distance = firstRuns; distance < cols; distance *= 2)
    distances.push_back(distance);
  for (int64_t distance = kept; distance < firstRuns; distance *= 2)
    distances.push_back(distance);
  distances.push_back(0);

  Network network(op, grid);
  for (int64_t size = 2; size <= kept; size *= 2)
    network.merge(size, size < kept ? size : distances[0]);
  for (auto [distance, next] :
       llvm::zip(distances, llvm::drop_begin(distances))) {
    if (distance < firstRuns)
      network.crop(firstRuns);
    network.exchange(distance, 0);
    network.merge(kept, next);
  }
  IRRewriter(op).replaceOp(op, network.finish(op.getType()));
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
