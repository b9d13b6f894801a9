//===- VerifyTarget.cpp - The rules of the target's library ---------------===//

#include "tilewright/Dialect/PTO/PTODialect.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_VERIFYTARGET
#include "tilewright/Transforms/Passes.h.inc"

namespace {

struct VerifyTargetPass : impl::VerifyTargetBase<VerifyTargetPass> {
  void runOnOperation() override {
    markAllAnalysesPreserved();
    getOperation().walk([&](pto::TargetOpInterface op) {
      if (failed(op.verifyForTarget()))
        signalPassFailure();
    });
  }
};

} // namespace
} // namespace tilewright
