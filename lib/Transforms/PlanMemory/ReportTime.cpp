//===- ReportTime.cpp - The modelled time, with the flags -----------------===//

#include "Scheduling.h"
#include "tilewright/Sync/PipeProgram.h"
#include "tilewright/Timeline/Simulate.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

namespace tilewright {
namespace {

struct ReportTimePass : PassWrapper<ReportTimePass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ReportTimePass)

  explicit ReportTimePass(PlanReport &report) : report(report) {}

  void runOnOperation() override {
    markAllAnalysesPreserved();
    auto entry = report.functions.begin();
    getOperation().walk([&](FunctionOpInterface function) {
      if (entry == report.functions.end() || entry->name != function.getName())
        return;
      MemoryTrace trace(function);
      (entry++)->synchronisedCycles =
          simulate(buildSchedule(function.getFunctionBody(), trace, {},
                                 /*withFlags=*/true),
                   {})
              .cycles;
    });
  }

  PlanReport &report;
};

} // namespace

std::unique_ptr<Pass> createReportTime(PlanReport &report) {
  return std::make_unique<ReportTimePass>(report);
}

} // namespace tilewright
