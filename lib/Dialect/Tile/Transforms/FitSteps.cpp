//===- FitSteps.cpp - Chooses how much each iteration takes ---------------===//

#include "tilewright/Dialect/Tile/Transforms/Passes.h"
#include "tilewright/Dialect/Tile/Transforms/Rewrites.h"
#include "tilewright/Dialect/Tile/Transforms/Sweep.h"
#include "tilewright/Heuristics/Split.h"

namespace tilewright::tile {
#define GEN_PASS_DEF_FITSTEPS
#include "tilewright/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

StepOption describe(scf::ForOp loop, const Sweep &sweep) {
  StepOption option = {sweep.extent(), sweep.hasMatmul()};
  for (WindowAccess access : sweep.accesses()) {
    if (!access.isStore())
      option.loadedBytes += access.bytes();
    option.leastExtent =
        std::max(option.leastExtent, elementsIn(access.tile(), hw::kLineBytes));
  }
  for (Operation &op : *loop.getBody())
    for (Value result : op.getResults())
      if (sweep.axisOf(result) &&
          !(option.feedsMatmuls && isa<LoadOp, TransposeOp>(op)))
        option.heldElements =
            std::max(option.heldElements, typeOf(result).getNumElements());
  return option;
}

struct FitStepsPass : impl::FitStepsBase<FitStepsPass> {
  void runOnOperation() override {
    if (!Config::of(getOperation()).scheduled)
      fitSteps(getOperation());
  }
};

} // namespace

void fitSteps(func::FuncOp function) {
  copyFreeTiles(function);
  int64_t capacity = getTarget(function).memory(hw::Space::Shared).capacity;
  function.walk([&](scf::ForOp loop) {
    std::optional<Sweep> sweep = Sweep::find(loop);
    if (!sweep)
      return;
    int64_t extent =
        chooseStep(describe(loop, *sweep), capacity,
                   [&](int64_t each) { return sweep->allows(each); });
    if (extent != sweep->extent())
      sweep->resize(extent);
  });
  simplify(function);
}

} // namespace tilewright::tile
