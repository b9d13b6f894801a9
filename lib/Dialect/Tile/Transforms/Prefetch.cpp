//===- Prefetch.cpp - Loads tiles one iteration ahead ---------------------===//
//
// A loop that waits at barriers, or that has a multiprocessor to itself, would
// otherwise leave memory idle while it computes.
//
//===----------------------------------------------------------------------===//

#include "Prediction.h"
#include "tilewright/Dialect/Tile/Transforms/Passes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright::tile {
#define GEN_PASS_DEF_PREFETCH
#include "tilewright/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

void prefetch(scf::ForOp loop) {
  Prediction prediction(loop);
  auto loads = llvm::filter_to_vector(loop.getOps<LoadOp>(), [&](LoadOp load) {
    // `--tile-pipeline` takes the others, through shared memory.
    return load.isClipped() && !writesGlobal(loop, load.getBase()) &&
           llvm::all_of(load->getOperands(),
                        [&](Value v) { return prediction.knows(v); });
  });
  IRRewriter rewriter(loop);
  IndexBuilder index{rewriter, loop.getLoc()};
  auto loadAt = [&](Value position) {
    IRMapping mapping;
    mapping.map(loop.getInductionVar(), position);
    Value exists = index.less(position, loop.getUpperBound());
    return llvm::map_to_vector(loads, [&](LoadOp load) -> Value {
      for (Value operand : load->getOperands())
        prediction.build(rewriter, operand, mapping);
      Value rows = index.select(exists, mapping.lookupOrDefault(load.getRows()),
                                index.constant(0));
      auto early = cast<LoadOp>(rewriter.clone(*load, mapping));
      early.getRowsMutable().set(rows);
      return early;
    });
  };
  SmallVector<Value> first = loadAt(loop.getLowerBound());
  rewriter.setInsertionPointToStart(loop.getBody());
  SmallVector<Value> next =
      loadAt(index.add(loop.getInductionVar(), loop.getStep()));
  (void)loop.replaceWithAdditionalYields(
      rewriter, first, false,
      [&](OpBuilder &, Location, ArrayRef<BlockArgument> carried) {
        for (auto [load, tile] : llvm::zip(loads, carried))
          rewriter.replaceOp(load, tile);
        return next;
      });
}

struct PrefetchPass : impl::PrefetchBase<PrefetchPass> {
  void runOnOperation() override {
    if (Config::of(getOperation()).prefetch)
      getOperation().walk(prefetch);
  }
};

} // namespace
} // namespace tilewright::tile
