//===- ControlFlow.h - How the analyses follow regions --------------------===//

#ifndef TILEWRIGHT_ANALYSIS_CONTROLFLOW_H
#define TILEWRIGHT_ANALYSIS_CONTROLFLOW_H

#include "tilewright/Support/Forwarding.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright {

/// Visits a region's ops in order, going into the regions that run once. Every
/// other op with regions is a branch or counts as a loop, and is left to its
/// visitor to enter.
void visitInOrder(Region &region, function_ref<void(scf::IfOp)> visitBranch,
                  function_ref<void(Operation *)> visitLoop,
                  function_ref<void(Operation *)> visitPlain);

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_CONTROLFLOW_H
