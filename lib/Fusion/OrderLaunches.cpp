//===- OrderLaunches.cpp - Finds what each grid must wait for -------------===//

#include "Ancestors.h"
#include "Regions.h"

namespace tilewright::fusion {
#define GEN_PASS_DEF_ORDERLAUNCHES
#include "tilewright/Fusion/Passes.h.inc"

namespace {

struct OrderLaunchesPass : impl::OrderLaunchesBase<OrderLaunchesPass> {
  void runOnOperation() override {
    Regions regions(getOperation());
    for (tile::ProgramOp program : getOperation().getOps<tile::ProgramOp>()) {
      if (program.getOrdered())
        continue;
      SmallVector<Operation *> steps = tile::gridsOf(program);
      Ancestors ancestors(steps.size());
      for (auto [position, step] : llvm::enumerate(steps)) {
        SmallVector<int64_t> after;
        for (size_t earlier = position; earlier-- > 0;)
          if (!ancestors.of(position).test(earlier) &&
              regions.mustBeOrdered(steps[earlier], step)) {
            after.push_back(static_cast<int64_t>(earlier));
            ancestors.addWait(position, earlier);
          }
        tile::setAfter(step, after);
      }
    }
  }
};

} // namespace
} // namespace tilewright::fusion
