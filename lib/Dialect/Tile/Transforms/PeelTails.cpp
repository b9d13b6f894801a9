//===- PeelTails.cpp - Spares whole tiles the masks of the last -----------===//

#include "tilewright/Dialect/Tile/Transforms/Accesses.h"
#include "tilewright/Dialect/Tile/Transforms/Passes.h"
#include "tilewright/Support/Values.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

namespace tilewright::tile {
#define GEN_PASS_DEF_PEELTAILS
#include "tilewright/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

/// Masks on fewer registers of a thread cost less than a second loop's code.
constexpr int64_t kLeastRegisters = 32;

/// Whether a mask cuts nothing while a whole step is left.
bool cutsOnlyTheTail(MaskOp mask, scf::ForOp loop) {
  Polynomial left = Polynomial::of(loop.getUpperBound()) -
                    Polynomial::of(loop.getInductionVar());
  return llvm::all_of(llvm::seq(2U), [&](unsigned axis) {
    int64_t extent = mask.getType().getDimSize(axis);
    Polynomial valid = unclamped(validOperand(mask, axis).get(), extent);
    return valid == extent ||
           (valid == left && constantOf(loop.getStep()) >= extent);
  });
}

void peel(scf::ForOp loop) {
  SmallVector<MaskOp> masks;
  int64_t registers = 0;
  for (MaskOp mask : loop.getOps<MaskOp>())
    if (LayoutAttr layout = layoutOf(mask);
        layout && cutsOnlyTheTail(mask, loop)) {
      masks.push_back(mask);
      registers += layout.getRows().count * layout.getCols().count;
    }
  if (registers < kLeastRegisters ||
      !loop.getInductionVar().getType().isIndex())
    return;
  IRRewriter rewriter(loop);
  IndexBuilder index{rewriter, loop.getLoc()};
  // If the loop is empty, this is no less than its upper bound.
  Value middle =
      index.sub(loop.getUpperBound(),
                index.fold<arith::RemSIOp>(
                    index.sub(loop.getUpperBound(), loop.getLowerBound()),
                    loop.getStep()));
  IRMapping mapping;
  auto whole = cast<scf::ForOp>(rewriter.clone(*loop, mapping));
  whole.setUpperBound(middle);
  loop.setLowerBound(middle);
  loop.getInitArgsMutable().assign(whole.getResults());
  for (MaskOp mask : masks) {
    auto twin = mapping.lookup(mask.getResult()).getDefiningOp<MaskOp>();
    rewriter.replaceOp(twin, twin.getSource());
  }
}

struct PeelTailsPass : impl::PeelTailsBase<PeelTailsPass> {
  void runOnOperation() override {
    getOperation().walk(peel);
    IRRewriter rewriter(&getContext());
    (void)runRegionDCE(rewriter, getOperation()->getRegions());
  }
};

} // namespace
} // namespace tilewright::tile
