//===- ControlFlow.cpp - How the analyses follow regions ------------------===//

#include "tilewright/Analysis/ControlFlow.h"
#include "tilewright/Interfaces/MemoryInterfaces.h"

namespace tilewright {

void visitInOrder(Region &region, function_ref<void(scf::IfOp)> visitBranch,
                  function_ref<void(Operation *)> visitLoop,
                  function_ref<void(Operation *)> visitPlain) {
  for (Operation &op : region.getOps()) {
    if (auto branch = dyn_cast<scf::IfOp>(op))
      visitBranch(branch);
    else if (op.hasTrait<RunsRegionOnce>())
      visitInOrder(op.getRegion(0), visitBranch, visitLoop, visitPlain);
    else if (op.getNumRegions() > 0 &&
             !op.hasTrait<OpTrait::IsIsolatedFromAbove>())
      visitLoop(&op);
    else
      visitPlain(&op);
  }
}

} // namespace tilewright
