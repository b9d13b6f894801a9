//===- Pipelines.h - The passes, in order ---------------------------------===//

#ifndef TILEWRIGHT_DRIVER_PIPELINES_H
#define TILEWRIGHT_DRIVER_PIPELINES_H

#include "tilewright/Dialect/Tile/Transforms/Passes.h"
#include "tilewright/Graph/Passes.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/Pass/PassManager.h"

namespace tilewright {

/// Accepts what is valid at some level.
inline constexpr unsigned kAnyLevel = 0;

struct CompileOptions {
  /// Empty leaves it to the module's `pto.target_arch`.
  std::string arch;
  unsigned level = 2;
  /// Lift the given addresses, and plan afresh.
  bool replan = false;
  PlanMemoryOptions plan;
  /// How to synchronise the pipes, if at all.
  std::optional<InsertSyncOptions> sync = {};
  /// Refuse what the Ascend library lacks. The executor has more than it.
  bool verifyTarget = true;
};

struct ProgramOptions {
  hw::Arch arch = hw::Arch::SM90;
  int64_t sharedBytes = 0, multiprocessors = 0;
  bool fuse = true;
  /// Code may be tied to strides, and launches may overlap their neighbours.
  bool isRecorded = true;
  /// Stop while tiles are still values, which the CPU can run.
  bool keepValues = false;
  /// For each grid, which way to split it.
  SmallVector<int64_t> choices = {};
};

/// From `pto` as given to `pto` with addresses.
void buildAscendPipeline(OpPassManager &passes, const CompileOptions &options,
                         PlanReport *report);

/// From `pto` as given to the tile dialect.
void buildRaisePipeline(OpPassManager &passes, unsigned level);

/// From raised kernels and their program to grids that can be written as CUDA.
void buildProgramPipeline(OpPassManager &passes, const ProgramOptions &options);

/// From graphs to kernels in the tile dialect, and the host's steps.
void buildGraphPipeline(OpPassManager &passes,
                        const graph::SegmentGraphsOptions &options,
                        const graph::Machines &machines);

/// From those kernels to a form that can be written as CUDA.
void buildKernelPipeline(OpPassManager &passes, hw::Arch arch,
                         const tile::PipelineOptions &pipeline,
                         const PlanMemoryOptions &plan, PlanReport *report);

/// From raised kernels to planned ones, which can be written as CUDA.
void buildGPUPipeline(OpPassManager &passes, const CompileOptions &options,
                      const hw::Target &target, PlanReport *report);

} // namespace tilewright

#endif // TILEWRIGHT_DRIVER_PIPELINES_H
