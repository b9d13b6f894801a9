//===- Persist.cpp - Lets a block do the work of many ---------------------===//
//
// A block that has a multiprocessor to itself leaves the tensor cores idle
// while it starts, waits for its first operands and stores its results. In a
// persistent kernel each multiprocessor gets one block for the whole launch.
// Its producer warps then load the next tile's operands during the epilogue.
//
//===----------------------------------------------------------------------===//

#include "Persist.h"
#include "tilewright/Dialect/Tile/Transforms/Accesses.h"

namespace tilewright::tile {

bool suitsPersistence(func::FuncOp function) {
  auto varies = [](Value value) {
    return dependsOn(value, llvm::IsaPred<BlockIdOp, LoadScalarOp, ItemOp>);
  };
  auto visit = [&](Operation *op) {
    auto loop = dyn_cast<scf::ForOp>(op);
    auto branch = dyn_cast<scf::IfOp>(op);
    return WalkResult(failure(isa<ArriveOp, scf::WhileOp>(op) ||
                              (loop && varies(loop.getUpperBound())) ||
                              (branch && varies(branch.getCondition()))));
  };
  return !Guarantees::of(function).aliased &&
         !function.walk(visit).wasInterrupted();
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

  Block &body = function.front();
  auto builder = OpBuilder::atBlockBegin(&body);
  Location loc = function.getLoc();
  Value first = BlockIdOp::create(builder, loc);
  Value count = NumBlocksOp::create(builder, loc);
  auto loop = scf::ForOp::create(builder, loc, first, count,
                                 IndexBuilder{builder, loc}.constant(blocks));
  loop.getBody()->getOperations().splice(
      loop.getBody()->begin(), body.getOperations(),
      std::next(loop->getIterator()), std::prev(body.end()));
  loop.walk([&](BlockIdOp id) {
    id.replaceAllUsesWith(loop.getInductionVar());
    id.erase();
  });
}

bool loopsOverBlocks(scf::ForOp loop) {
  return isa<func::FuncOp>(loop->getParentOp()) &&
         Config::of(loop->getParentOp()).persistent > 0;
}

} // namespace tilewright::tile
