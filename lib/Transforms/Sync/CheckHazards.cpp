//===- CheckHazards.cpp - Reports faulty synchronisation ------------------===//

#include "../Structured.h"
#include "Programs.h"
#include "Reports.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_CHECKHAZARDS
#include "tilewright/Transforms/Passes.h.inc"

namespace {

struct CheckHazardsPass : impl::CheckHazardsBase<CheckHazardsPass> {
  void runOnOperation() override {
    if (failed(checkStructured(getOperation())))
      return signalPassFailure();
    markAllAnalysesPreserved();
    SmallVector<sync::CorePair, 1> pairs = sync::findCorePairs(getOperation());
    if (failed(reportCoreRaces(pairs)))
      signalPassFailure();
    getOperation().walk([&](FunctionOpInterface function) {
      WalkResult unplanned = function.walk([](BufferOpInterface buffer) {
        return buffer.getAllocation().address
                   ? WalkResult::advance()
                   : buffer.emitOpError("has no address: run "
                                        "--pto-plan-memory before the check");
      });
      if (unplanned.wasInterrupted())
        return signalPassFailure();
      forEachProgram(function,
                     {.sharedParameters = sharedParametersOf(function, pairs)},
                     [&](const sync::PipeProgram &program) {
                       for (const sync::Fault &fault : findFaults(program)) {
                         reportFault(fault);
                         signalPassFailure();
                       }
                       return Visit::Next;
                     });
    });
  }
};

} // namespace
} // namespace tilewright
