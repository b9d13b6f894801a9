//===- Pipelines.cpp - The passes, in order -------------------------------===//

#include "tilewright/Driver/Pipelines.h"
#include "tilewright/Fusion/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Transforms/Passes.h"

namespace tilewright {

/// From values to planned shared memory and barriers.
static void addLowering(OpPassManager &passes, tile::PipelineOptions pipeline,
                        const PlanMemoryOptions &plan, PlanReport *report) {
  OpPassManager &kernels = passes.nest<func::FuncOp>();
  kernels.addPass(tile::createAssignLayouts());
  kernels.addPass(tile::createBufferize());
  kernels.addPass(tile::createPipeline(pipeline));
  kernels.addPass(tile::createPeelTails());
  kernels.addPass(createCSEPass());
  passes.addPass(createPlanMemory(plan, report));
  passes.addNestedPass<func::FuncOp>(tile::createInsertBarriers());
  passes.addNestedPass<func::FuncOp>(tile::createPingPong());
}

void buildAscendPipeline(OpPassManager &passes, const CompileOptions &options,
                         PlanReport *report) {
  passes.addPass(createFlattenModules());
  passes.addPass(createResolveTarget({options.arch}));
  passes.addPass(createVerifyProgram({options.level}));
  passes.addPass(createInlineCalls());
  passes.addPass(createRotateCarriedTiles());
  if (options.verifyTarget)
    passes.addPass(createVerifyTarget());
  passes.addPass(createLegalize());
  if (options.replan)
    passes.addPass(createLiftAddresses());
  passes.addPass(createSupplyScratch());
  // InsertSync orders reuse with all else, and within its limit on event ids.
  PlanMemoryOptions plan = options.plan;
  plan.ordersReuse = !options.sync;
  passes.addPass(createPlanMemory(plan, report));
  passes.addPass(createDropIdleCopies());
  if (options.sync)
    passes.addPass(createInsertSync(*options.sync));
  if (report)
    passes.addPass(createReportTime(*report, options.sync.has_value()));
}

void buildRaisePipeline(OpPassManager &passes, unsigned level) {
  passes.addPass(createFlattenModules());
  // Raise reads the kernel as the Ascend core that it was written for would.
  passes.addPass(createResolveTarget());
  passes.addPass(createVerifyProgram({level}));
  passes.addPass(createRaise());
  passes.addNestedPass<func::FuncOp>(tile::createSimplify());
}

void buildGPUPipeline(OpPassManager &passes, const CompileOptions &options,
                      const hw::Target &target, PlanReport *report) {
  passes.addPass(createResolveTarget({std::string(target.name)}));
  passes.addNestedPass<func::FuncOp>(tile::createMergeHalves());
  passes.addNestedPass<func::FuncOp>(tile::createFitSteps());
  addLowering(passes, {.capacity = target.memory(hw::Space::Shared).capacity},
              options.plan, report);
}

void buildGraphPipeline(OpPassManager &passes,
                        const graph::SegmentGraphsOptions &options,
                        const graph::Machines &machines) {
  passes.addPass(graph::createSegmentGraphs(options, machines));
  passes.addPass(graph::createScheduleGraphs({options.arch}, machines));
  passes.addPass(createCSEPass());
  passes.addPass(createCanonicalizerPass());
  passes.addPass(createCSEPass());
}

void buildKernelPipeline(OpPassManager &passes, hw::Arch arch,
                         const tile::PipelineOptions &pipeline,
                         const PlanMemoryOptions &plan, PlanReport *report) {
  passes.addPass(createResolveTarget({std::string(hw::getTarget(arch).name)}));
  passes.addNestedPass<func::FuncOp>(tile::createPrefetch());
  addLowering(passes, pipeline, plan, report);
}

void buildProgramPipeline(OpPassManager &passes,
                          const ProgramOptions &options) {
  fusion::SpecializeOptions facts = {
      .strides = options.isRecorded,
      .overlap = options.isRecorded && hw::featuresOf(options.arch).hasPDL,
      .choices = {}};
  passes.addPass(
      createResolveTarget({std::string(hw::getTarget(options.arch).name)}));
  passes.addPass(fusion::createSpecialize(facts));
  passes.addNestedPass<func::FuncOp>(tile::createSimplify());
  passes.addNestedPass<func::FuncOp>(tile::createMergeHalves());
  if (options.fuse)
    passes.addPass(fusion::createFuseLaunches());
  facts.choices = options.choices;
  passes.addPass(fusion::createSpecialize(facts));
  passes.addPass(fusion::createOrderLaunches());
  passes.addNestedPass<func::FuncOp>(
      tile::createSplitWork({.multiprocessors = options.multiprocessors}));
  passes.addNestedPass<func::FuncOp>(tile::createFitSteps());
  passes.addPass(fusion::createPlanWorkspace());
  PlanMemoryOptions plan;
  plan.capacities = {"shared=" + std::to_string(options.sharedBytes)};
  if (!options.keepValues)
    addLowering(passes, {options.multiprocessors, options.sharedBytes}, plan,
                nullptr);
}

} // namespace tilewright
