//===- Passes.h - Passes over the pto dialect -----------------------------===//

#ifndef TILEWRIGHT_TRANSFORMS_PASSES_H
#define TILEWRIGHT_TRANSFORMS_PASSES_H

#include "tilewright/Planning/SpacePlanner.h"
#include "tilewright/Support/LLVM.h"
#include "tilewright/Transforms/PlanReport.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace tilewright {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tilewright/Transforms/Passes.h.inc"

/// PlanMemory, which also fills `report`, even if it fails.
std::unique_ptr<Pass> createPlanMemory(PlanMemoryOptions options,
                                       PlanReport *report);

/// Adds to the report each function's timeline and, if the functions are
/// synchronised, their time with the flags.
std::unique_ptr<Pass> createReportTime(PlanReport &report, bool isSynchronised);

/// `target`, with each `SPACE=BYTES` applied. Reports bad entries.
FailureOr<hw::Target> withCapacities(hw::Target target,
                                     ArrayRef<std::string> capacities,
                                     MLIRContext *context);

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_PASSES_H
