//===- VerifyTarget.cpp - The rules of the target's library ---------------===//

#include "VerifyFifos.h"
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
    bool valid = true, hasFifos = false;
    getOperation().walk([&](pto::TargetOpInterface op) {
      valid &= succeeded(op.verifyForTarget()) && succeeded(verifyGuards(op));
      hasFifos |= isa<pto::FifoInitOpInterface>(*op);
    });
    if (!valid || (hasFifos && failed(verifyFifoLinks(getOperation()))))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilewright
