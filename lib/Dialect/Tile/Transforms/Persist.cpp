//===- Persist.cpp - Lets a block do the work of many ---------------------===//
//
// A block that has a multiprocessor to itself leaves the tensor cores idle
// while it starts, waits for its first operands and stores its results. In a
// persistent kernel each multiprocessor gets one block for the whole launch.
// Its producer warps then load the next tile's operands during the epilogue.
//
// Where a tile's number decides how long it takes, as under a causal mask, the
// rounds go in from both ends. Each long tile is so followed by a short one.
// With 3 multiprocessors and 10 tiles:
//
//   round 0:  0 1 2      round 1:  9 8 7      round 2:  3 4 5      round 3:  6
//
//===----------------------------------------------------------------------===//

#include "Persist.h"
#include "tilewright/Dialect/Tile/Transforms/Accesses.h"

namespace tilewright::tile {

/// Whether one of these ops decides how long a block takes.
template <typename... Sources>
static bool isSteeredBy(func::FuncOp function) {
  auto varies = [](Value value) {
    return dependsOn(value, llvm::IsaPred<Sources...>);
  };
  auto visit = [&](Operation *op) {
    auto loop = dyn_cast<scf::ForOp>(op);
    auto branch = dyn_cast<scf::IfOp>(op);
    return WalkResult(failure((loop && varies(loop.getUpperBound())) ||
                              (branch && varies(branch.getCondition()))));
  };
  return function.walk(visit).wasInterrupted();
}

bool suitsPersistence(func::FuncOp function) {
  auto visit = [](Operation *op) {
    return WalkResult(failure(isa<ArriveOp, scf::WhileOp>(op)));
  };
  // The blocks of a cluster must keep neighbouring numbers.
  return !Guarantees::of(function).aliased &&
         !function.walk(visit).wasInterrupted() &&
         !isSteeredBy<LoadScalarOp, ItemOp>(function) &&
         (Config::of(function).cluster == 1 ||
          !isSteeredBy<BlockIdOp>(function));
}

/// The tile of a `turn`, if the rounds of `blocks` turns go in from both ends.
static Value fromBothEnds(IndexBuilder index, Value turn, Value count,
                          int64_t blocks) {
  Value width = index.constant(blocks), both = index.constant(2 * blocks);
  Value within = index.fold<arith::RemUIOp>(turn, both);
  Value inward =
      index.add(index.mul(index.fold<arith::DivUIOp>(turn, both), width),
                index.fold<arith::RemUIOp>(within, width));
  Value last = index.sub(count, index.constant(1));
  Value outer = index.sub(last, inward);
  return index.select(index.less(within, width), inward, outer);
}

void makePersistent(func::FuncOp function, int64_t blocks) {
  // Iterations need no barrier between their stores, as blocks needed none.
  auto isStoredOnce = [&](Value base) {
    return base.hasOneUse() && base.user_begin()->getParentOp() == function;
  };
  Guarantees guarantees = Guarantees::of(function);
  guarantees.disjoint |=
      llvm::all_of(PointerUses(function).written, isStoredOnce);
  guarantees.attachTo(function);
  Config config = Config::of(function);
  config.persistent = blocks;
  config.attachTo(function);

  bool isUneven = isSteeredBy<BlockIdOp>(function);
  Block &body = function.front();
  auto builder = OpBuilder::atBlockBegin(&body);
  Location loc = function.getLoc();
  Value first = BlockIdOp::create(builder, loc);
  Value count = NumBlocksOp::create(builder, loc);
  IndexBuilder index{builder, loc};
  auto loop =
      scf::ForOp::create(builder, loc, first, count, index.constant(blocks));
  loop.getBody()->getOperations().splice(
      loop.getBody()->begin(), body.getOperations(),
      std::next(loop->getIterator()), std::prev(body.end()));
  builder.setInsertionPointToStart(loop.getBody());
  Value tile = loop.getInductionVar();
  if (isUneven)
    tile = fromBothEnds(index, tile, count, blocks);
  loop.walk([&](BlockIdOp id) {
    id.replaceAllUsesWith(tile);
    id.erase();
  });
}

bool loopsOverBlocks(scf::ForOp loop) {
  return isa<func::FuncOp>(loop->getParentOp()) &&
         Config::of(loop->getParentOp()).persistent > 0;
}

} // namespace tilewright::tile
