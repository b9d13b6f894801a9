//===- SplitK.cpp - Deals a loop's iterations out to blocks ---------------===//
//
// This is split-K, for any loop that only accumulates: a matmul's, a long
// sum's, or an online softmax's, where it is known as flash-decoding.
//
// Part p of P takes iterations p, p + P and so on, which is even whatever the
// loop's length. If the loop accumulates, each part stores its results in
// scratch, and the last to finish combines them and runs the rest of the
// kernel. It takes them in the order of the parts, so every run agrees.
//
//===----------------------------------------------------------------------===//

#include "SplitK.h"
#include "tilewright/Dialect/Tile/Transforms/Rewrites.h"
#include "tilewright/Dialect/Tile/Transforms/Sweep.h"
#include "tilewright/Support/Values.h"

namespace tilewright::tile {
namespace {

/// The last part holds all the partial results at once.
constexpr int64_t kMostLoopParts = 16;
constexpr int64_t kMostPartialElements = int64_t(128) * 1024;

double bytesMoved(Operation *root) {
  double bytes = 0;
  root->walk([&](Operation *op) {
    if (std::optional<WindowAccess> access = WindowAccess::of(op))
      bytes += static_cast<double>(access->bytes()) * expectedRuns(op);
  });
  return bytes;
}

/// Whether each iteration stores to the piece of a view after the last's.
bool storesApart(scf::ForOp loop, Value base) {
  auto store = dyn_cast<StoreOp>(*base.user_begin());
  if (!store || !base.hasOneUse() || store->getParentOp() != loop ||
      store.getAccumulate() || store.isClipped())
    return false;
  WindowAccess access{store};
  std::optional<Polynomial> advance = access.advance();
  return llvm::any_of(llvm::seq(2U), [&](unsigned axis) {
    Polynomial stride = Polynomial::of(access.stride(axis));
    return stride.isOutside(loop) && stride != 0 && !access.wrapsAlong(axis) &&
           advance == stride * access.extent(axis);
  });
}

bool canBeSplit(scf::ForOp loop) {
  auto function = cast<func::FuncOp>(loop->getParentOp());
  if (!loop.getInductionVar().getType().isIndex() ||
      constantOf(loop.getStep()) <= 0)
    return false;
  if (loop.getNumResults() == 0)
    return llvm::all_of(PointerUses(function).written,
                        [&](Value base) { return storesApart(loop, base); });
  for (Operation *op = loop; op; op = op->getPrevNode())
    if (writesGlobal(op))
      return false;
  return findAccumulators(loop).has_value();
}

Value addScratch(func::FuncOp function, Type element, int64_t bytes,
                 bool isCounter) {
  Builder builder(function);
  (void)function.insertArgument(
      function.getNumArguments(), PtrType::get(builder.getContext(), element),
      {},
      NameLoc::get(builder.getStringAttr(isCounter ? "arrived" : "partial")));
  Value parameter = function.getArguments().back();
  Role{.scratch = bytes, .counter = isCounter}.attachTo(parameter);
  return parameter;
}

class PartialResults {
public:
  PartialResults(scf::ForOp loop, int64_t parts)
      : loop(loop), parts(parts), accumulators(*findAccumulators(loop)),
        builder(loop), index{builder, loop.getLoc()} {}

  void run(Value part) {
    auto function = cast<func::FuncOp>(loop->getParentOp());
    startEmpty(part);
    Operation *rest = loop->getNextNode();
    builder.setInsertionPoint(rest);
    Value block = BlockIdOp::create(builder, index.loc);
    for (Value result : loop.getResults()) {
      RankedTensorType type = typeOf(result);
      scratch.push_back(
          addScratch(function, type.getElementType(), bytesOf(result), false));
      auto [offset, stride, one, rows, cols] = windowOf(block, type);
      StoreOp::create(builder, index.loc, scratch.back(), offset, stride, one,
                      rows, cols, result, false);
    }
    Value isLast = ArriveOp::create(
        builder, index.loc, builder.getI1Type(),
        addScratch(function, builder.getI32Type(), 4, true),
        index.fold<arith::DivUIOp>(block, index.constant(parts)), parts);
    Block *last = scf::IfOp::create(builder, index.loc, isLast).thenBlock();
    builder.setInsertionPointToStart(last);
    SmallVector<Value> totals = combineAll(index.sub(block, part));
    last->getOperations().splice(
        std::prev(last->end()), function.front().getOperations(),
        rest->getIterator(), std::prev(function.front().end()));
    for (auto [result, total] : llvm::zip(loop.getResults(), totals))
      result.replaceUsesWithIf(total, [&](OpOperand &use) {
        return last->findAncestorOpInBlock(*use.getOwner());
      });
  }

private:
  /// Only the first part starts from the given values, and the others from the
  /// identity. An extreme may count its start many times.
  void startEmpty(Value part) {
    Value isFirst = index.less(part, index.constant(1));
    for (auto [start, accumulator] :
         llvm::zip(loop.getInitArgsMutable(), accumulators)) {
      bool isExtreme = !accumulator.op &&
                       accumulator.combiner != Combiner::Add &&
                       accumulator.combiner != Combiner::Mul;
      if (!isExtreme && !isSplatOf(start.get(), accumulator.identity))
        start.set(index.select(
            isFirst, start.get(),
            index.splat(typeOf(start.get()).getShape(), accumulator.identity)));
    }
  }

  std::array<Value, 5> windowOf(Value block, RankedTensorType type) {
    Value cols = index.constant(type.getDimSize(1));
    return {index.mul(block, index.constant(type.getNumElements())), cols,
            index.constant(1), index.constant(type.getDimSize(0)), cols};
  }

  /// Each part's value of one of the loop's results.
  SmallVector<Value> loadParts(size_t position, Value firstBlock) {
    RankedTensorType type = typeOf(loop.getResult(position));
    return llvm::map_to_vector(llvm::seq(parts), [&](int64_t part) -> Value {
      auto [offset, stride, one, rows, cols] =
          windowOf(index.add(firstBlock, index.constant(part)), type);
      return LoadOp::create(builder, index.loc, type, scratch[position], offset,
                            stride, one, rows, cols);
    });
  }

  /// Combines the parts' values of the results that pass through `op`, with
  /// copies of it.
  void combineWith(AccumulateOp op, Value firstBlock,
                   MutableArrayRef<Value> totals) {
    // Columns are padded as they are loaded. Otherwise the region would pad
    // what it makes of them, through shared memory, once for each part.
    int64_t rows = 1;
    for (Value state : op.getStates())
      rows = std::max(rows, typeOf(state).getDimSize(0));
    SmallVector<size_t> positions;
    SmallVector<SmallVector<Value>> states(parts);
    for (Value state : op.getStates()) {
      size_t position = cast<BlockArgument>(state).getArgNumber() - 1;
      positions.push_back(position);
      for (auto [part, tile] : llvm::enumerate(loadParts(position, firstBlock)))
        states[part].push_back(
            padRows(tile, rows, accumulators[position].identity));
    }
    // A tree, since each step may wait for an exponential of the one before.
    for (int64_t gap = 1; gap < parts; gap *= 2)
      for (int64_t part = 0; part + gap < parts; part += 2 * gap) {
        SmallVector<Value> &state = states[part];
        auto step = AccumulateOp::create(
            builder, index.loc, ValueRange(state).getTypes(), state,
            states[part + gap], op.getIdentities());
        builder.cloneRegionBefore(op.getRegion(), step.getRegion(),
                                  step.getRegion().end());
        state = step.getResults();
      }
    for (auto [position, tile] : llvm::zip(positions, states[0]))
      totals[position] =
          index.resize(tile, typeOf(loop.getResult(position)).getShape());
  }

  /// A single row stays as it is, since it is broadcast.
  Value padRows(Value tile, int64_t rows, TypedAttr identity) {
    int64_t own = typeOf(tile).getDimSize(0), cols = typeOf(tile).getDimSize(1);
    if (own == 1 || own == rows)
      return tile;
    Value padded = index.resize(tile, {rows, cols});
    Value padding = index.splat({rows, cols}, identity),
          height = index.constant(own);
    return index.fold<MaskOp>(padded, height, index.constant(cols), padding);
  }

  SmallVector<Value> combineAll(Value firstBlock) {
    SmallVector<Value> totals(accumulators.size());
    for (auto [position, accumulator] : llvm::enumerate(accumulators)) {
      Value &total = totals[position];
      if (!accumulator.op)
        for (Value partial : loadParts(position, firstBlock))
          total = total ? combine(builder, accumulator.combiner, total, partial)
                        : partial;
      else if (!total)
        combineWith(accumulator.op, firstBlock, totals);
    }
    return totals;
  }

  scf::ForOp loop;
  int64_t parts;
  SmallVector<Accumulator> accumulators;
  OpBuilder builder;
  IndexBuilder index;
  SmallVector<Value> scratch;
};

} // namespace

scf::ForOp findLoopToSplit(func::FuncOp function) {
  scf::ForOp best;
  for (scf::ForOp loop : function.getOps<scf::ForOp>())
    if (canBeSplit(loop) && (!best || bytesMoved(loop) > bytesMoved(best)))
      best = loop;
  return best;
}

SplitOption describeSplitK(scf::ForOp loop) {
  SplitOption option = {
      static_cast<int64_t>(std::min(
          expectedRuns(loop.getBody()->getTerminator()), double(INT32_MAX))),
      bytesMoved(loop)};
  for (Operation &op : *loop->getBlock())
    if (&op != loop && (op.isBeforeInBlock(loop) || loop.getNumResults() == 0))
      option.repeatedBytes += bytesMoved(&op);
  int64_t elements = 0;
  for (Value result : loop.getResults()) {
    elements += typeOf(result).getNumElements();
    option.partialBytes += static_cast<double>(bytesOf(result));
  }
  if (elements)
    option.mostParts = std::min({option.mostParts / 2, kMostLoopParts,
                                 kMostPartialElements / elements});
  option.mostParts = std::max<int64_t>(option.mostParts, 1);
  return option;
}

void splitK(scf::ForOp loop, int64_t parts) {
  Value part = divideBlocks(cast<func::FuncOp>(loop->getParentOp()), parts);
  OpBuilder builder(loop);
  IndexBuilder index{builder, loop.getLoc()};
  loop.setLowerBound(
      index.add(loop.getLowerBound(), index.mul(part, loop.getStep())));
  loop.setStep(index.mul(loop.getStep(), index.constant(parts)));
  if (loop.getNumResults())
    PartialResults(loop, parts).run(part);
}

} // namespace tilewright::tile
