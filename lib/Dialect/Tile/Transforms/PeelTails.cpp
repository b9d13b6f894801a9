//===- PeelTails.cpp - Spares most iterations the masks of the last -------===//

#include "Prediction.h"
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
  return llvm::all_of(llvm::seq(2U), [&](unsigned axis) {
    int64_t extent = mask.getType().getDimSize(axis);
    Polynomial valid = unclamped(validOperand(mask, axis).get(), extent);
    return valid == extent ||
           (isAtMost(loop.getUpperBound(),
                     valid + Polynomial::of(loop.getInductionVar())) &&
            constantOf(loop.getStep()) >= extent);
  });
}

/// The test of a branch that only the last iterations take, as that around a
/// causal mask: `a < b`, where `b - a` grows with the loop's index.
arith::CmpIOp lateTestOf(scf::IfOp branch, scf::ForOp loop) {
  auto test = branch.getCondition().getDefiningOp<arith::CmpIOp>();
  if (!test || test.getPredicate() != arith::CmpIPredicate::slt ||
      !test.getLhs().getType().isIndex() || !Prediction(loop).knows(test))
    return {};
  Polynomial rest = Polynomial::of(test.getRhs()) -
                    Polynomial::of(test.getLhs()) -
                    Polynomial::of(loop.getInductionVar());
  return rest.isOutside(loop) ? test : nullptr;
}

int64_t registersOf(ValueRange values) {
  int64_t registers = 0;
  for (Value each : values)
    if (LayoutAttr layout = isTile(each) ? layoutOf(each) : nullptr)
      registers += layout.getRows().count * layout.getCols().count;
  return registers;
}

void peel(scf::ForOp loop) {
  if (!loop.getInductionVar().getType().isIndex())
    return;
  auto masks = llvm::filter_to_vector(loop.getOps<MaskOp>(), [&](MaskOp mask) {
    return cutsOnlyTheTail(mask, loop);
  });
  int64_t registers = 0;
  for (MaskOp mask : masks)
    registers += registersOf(mask.getResult());
  SmallVector<scf::IfOp> branches;
  for (scf::IfOp branch : loop.getOps<scf::IfOp>())
    if (branch.getNumResults() && lateTestOf(branch, loop)) {
      branches.push_back(branch);
      registers += registersOf(branch.getResults());
    }
  if (registers < kLeastRegisters)
    return;
  IRRewriter rewriter(loop);
  IndexBuilder index{rewriter, loop.getLoc()};
  Value start = loop.getLowerBound(), step = loop.getStep();
  Value length = index.sub(loop.getUpperBound(), start);
  for (scf::IfOp branch : branches) {
    arith::CmpIOp test = lateTestOf(branch, loop);
    IRMapping first;
    first.map(loop.getInductionVar(), start);
    Prediction prediction(loop);
    Value ahead = prediction.build(rewriter, test.getLhs(), first);
    ahead = index.sub(ahead, prediction.build(rewriter, test.getRhs(), first));
    length = index.min(length, index.add(ahead, step));
  }
  length = index.fold<arith::MaxSIOp>(length, index.constant(0));
  Value middle = index.add(
      start, index.sub(length, index.fold<arith::RemSIOp>(length, step)));
  IRMapping mapping;
  auto whole = cast<scf::ForOp>(rewriter.clone(*loop, mapping));
  whole.setUpperBound(middle);
  loop.setLowerBound(middle);
  loop.getInitArgsMutable().assign(whole.getResults());
  for (MaskOp mask : masks) {
    auto twin = mapping.lookup(mask.getResult()).getDefiningOp<MaskOp>();
    rewriter.replaceOp(twin, twin.getSource());
  }
  for (scf::IfOp branch : branches) {
    auto twin = cast<scf::IfOp>(mapping.lookup(branch.getOperation()));
    scf::YieldOp end = twin.elseYield();
    rewriter.inlineBlockBefore(twin.elseBlock(), twin);
    rewriter.replaceOp(twin, end.getOperands());
    rewriter.eraseOp(end);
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
