//===- SplitWork.cpp - Shares a block's work among several ----------------===//

#include "SplitK.h"
#include "tilewright/Dialect/Tile/Transforms/Accesses.h"
#include "tilewright/Dialect/Tile/Transforms/Cut.h"
#include "tilewright/Dialect/Tile/Transforms/Passes.h"
#include "tilewright/Dialect/Tile/Transforms/Rewrites.h"

namespace tilewright::tile {
#define GEN_PASS_DEF_SPLITWORK
#include "tilewright/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

/// The arithmetic of the matmuls that are in loops.
double streamedFlops(func::FuncOp function) {
  double flops = 0;
  function.walk([&](DotOp dot) {
    if (dot->getParentOfType<scf::ForOp>())
      flops += 2 * expectedRuns(dot) *
               static_cast<double>(dot.getType().getNumElements() *
                                   dot.getLhs().getType().getDimSize(1));
  });
  return flops;
}

struct SplitWorkPass : impl::SplitWorkBase<SplitWorkPass> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    int64_t known = Guarantees::of(function).blocks;
    int64_t grid = known ? known : blocks;
    if (grid <= 0 || multiprocessors <= 0 || Config::of(function).scheduled ||
        !readsNothingThatItWrites(function))
      return;
    copyFreeTiles(function);
    SmallVector<Cut, 2> cuts;
    Streaming kernel;
    for (unsigned preferred : {0, 1})
      if (std::optional<Cut> cut = Cut::find(function, preferred);
          cut && !llvm::is_contained(cuts, *cut)) {
        kernel.cuts.push_back(cut->describe());
        cuts.push_back(std::move(*cut));
      }
    kernel.flops = streamedFlops(function);
    Split split = kernel.flops > 0 ? chooseForStreaming(kernel, grid)
                                   : chooseCut(kernel.cuts, grid);
    if (split.cutParts > 1)
      cuts[split.cut].apply(split.cutParts);
    simplify(function);
    fitSteps(function);

    scf::ForOp loop = findLoopToSplit(function);
    if (!loop)
      return;
    SplitOption option = describeSplitK(loop);
    if (kernel.flops == 0)
      split.loopParts =
          chooseParts(option, static_cast<double>(grid * split.cutParts),
                      {multiprocessors});
    if (int64_t parts = std::min(split.loopParts, option.mostParts); parts > 1)
      splitK(loop, parts);
  }

  Split chooseCut(ArrayRef<SplitOption> cuts, int64_t grid) {
    Split best;
    for (auto [position, cut] : llvm::enumerate(cuts))
      if (int64_t parts =
              chooseParts(cut, static_cast<double>(grid), {multiprocessors});
          parts > best.cutParts)
        best = {position, parts};
    return best;
  }

  Split chooseForStreaming(Streaming &kernel, int64_t grid) {
    func::FuncOp function = getOperation();
    if (scf::ForOp loop = findLoopToSplit(function)) {
      kernel.loop = describeSplitK(loop);
      kernel.isUneven =
          dependsOn(loop.getUpperBound(), llvm::IsaPred<LoadScalarOp, ItemOp>);
    }
    if (kernel.cuts.empty())
      kernel.cuts.push_back(
          {1, kernel.loop.dividedBytes + kernel.loop.repeatedBytes});
    std::vector<Split> ranked = rankSplits(kernel, grid, multiprocessors);
    Config config = Config::of(function);
    config.choices = std::ssize(ranked);
    config.attachTo(function);
    return ranked[std::min(config.choice, config.choices - 1)];
  }
};

} // namespace
} // namespace tilewright::tile
