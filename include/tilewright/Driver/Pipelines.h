//===- Pipelines.h - The passes, in order ---------------------------------===//

#ifndef TILEWRIGHT_DRIVER_PIPELINES_H
#define TILEWRIGHT_DRIVER_PIPELINES_H

#include "tilewright/Transforms/Passes.h"

#include "mlir/Pass/PassManager.h"

namespace tilewright {

struct CompileOptions {
  /// Empty leaves it to the module's `pto.target_arch`.
  std::string arch;
  unsigned level = 2;
  /// Lift the given addresses, and plan afresh.
  bool replan = false;
  PlanMemoryOptions plan;
  /// For a GPU, and a launch whose written arguments overlap no others.
  int64_t blocks = 0, multiprocessors = 0;
  /// How to synchronise the pipes, if at all.
  std::optional<InsertSyncOptions> sync = {};
  /// Refuse what the Ascend library lacks. The executor has more than it.
  bool verifyTarget = true;
};

void registerDialects(DialectRegistry &registry);
/// Makes our passes, and the stock ones that we use, known by name.
void registerPasses();

/// From `pto` as given to `pto` with addresses.
void buildAscendPipeline(OpPassManager &passes, const CompileOptions &options,
                         PlanReport *report);

/// From `pto` as given to a tile dialect that is ready to be written as CUDA.
void buildGPUPipeline(OpPassManager &passes, const CompileOptions &options,
                      const hw::Target &target, PlanReport *report);

} // namespace tilewright

#endif // TILEWRIGHT_DRIVER_PIPELINES_H
