//===- SplitK.cpp - Deals a loop's iterations out to blocks ------------===//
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
    if (isa<LoadOp, StoreOp>(op))
      bytes += static_cast<double>(WindowAccess{op}.bytes()) * expectedRuns(op);
  });
  return bytes;
}

/// Whether each iteration stores to the piece of a view after the last's.
bool storesApart(scf::ForOp loop, Value base) {
  auto store = dyn_cast<StoreOp>(*base.user_begin());
  if (!store || !base.hasOneUse() || store->getParentOp() != loop ||
      store.getAccumulate())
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

class PartialSums {
public:
  PartialSums(scf::ForOp loop, int64_t parts)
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
      scratch.push_back(addScratch(function, type.getElementType(),
                                   type.getNumElements() * elementBytes(result),
                                   false));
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
  /// Only the first part's sums start as given.
  void startEmpty(Value part) {
    Value isFirst = index.less(part, index.constant(1));
    for (auto [start, accumulator] :
         llvm::zip(loop.getInitArgsMutable(), accumulators))
      if (accumulator.combiner == Combiner::Add && !isZero(start.get()))
        start.set(
            index.select(isFirst, start.get(),
                         fill(builder, index.loc, typeOf(start.get()), 0)));
  }

  std::array<Value, 5> windowOf(Value block, RankedTensorType type) {
    Value cols = index.constant(type.getDimSize(1));
    return {index.mul(block, index.constant(type.getNumElements())), cols,
            index.constant(1), index.constant(type.getDimSize(0)), cols};
  }

  SmallVector<Value> combineAll(Value firstBlock) {
    auto load = [&](size_t position) {
      RankedTensorType type = typeOf(loop.getResult(position));
      return llvm::map_to_vector(llvm::seq(parts), [&](int64_t part) -> Value {
        auto [offset, stride, one, rows, cols] =
            windowOf(index.add(firstBlock, index.constant(part)), type);
        return LoadOp::create(builder, index.loc, type, scratch[position],
                              offset, stride, one, rows, cols);
      });
    };
    auto fold = [&](ArrayRef<Value> values, Combiner combiner) {
      Value total = values.front();
      for (Value value : values.drop_front())
        total = combine(builder, combiner, total, value);
      return total;
    };
    SmallVector<Value> maxima, totals;
    for (auto [position, accumulator] : llvm::enumerate(accumulators))
      if (accumulator.isRunningMaximum)
        maxima = load(position);
    Value maximum = maxima.empty() ? nullptr : fold(maxima, Combiner::Max);
    for (auto [position, accumulator] : llvm::enumerate(accumulators)) {
      SmallVector<Value> partials = load(position);
      if (accumulator.decayRate > 0)
        for (auto [partial, own] : llvm::zip(partials, maxima))
          partial =
              decay(builder, partial, own, maximum, accumulator.decayRate);
      totals.push_back(fold(partials, accumulator.combiner));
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
    option.partialBytes += static_cast<double>(typeOf(result).getNumElements() *
                                               elementBytes(result));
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
    PartialSums(loop, parts).run(part);
}

} // namespace tilewright::tile
