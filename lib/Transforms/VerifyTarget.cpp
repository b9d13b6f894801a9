//===- VerifyTarget.cpp - The rules of the target's library ---------------===//

#include "tilewright/Dialect/PTO/Terms.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_VERIFYTARGET
#include "tilewright/Transforms/Passes.h.inc"

namespace {

LogicalResult verifyGuards(pto::TargetOpInterface op) {
  SmallVector<pto::Guard, 0> guards;
  op.getGuards(guards);
  for (const pto::Guard &guard : guards)
    if (!guard.holds.isPossible())
      return op.emitOpError("expects ") << guard.what;
  return success();
}

struct VerifyTargetPass : impl::VerifyTargetBase<VerifyTargetPass> {
  void runOnOperation() override {
    markAllAnalysesPreserved();
    getOperation().walk([&](pto::TargetOpInterface op) {
      if (failed(op.verifyForTarget()) || failed(verifyGuards(op)))
        signalPassFailure();
    });
  }
};

} // namespace
} // namespace tilewright
