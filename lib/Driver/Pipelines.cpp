//===- Pipelines.cpp - The passes, in order -------------------------------===//

#include "tilewright/Driver/Pipelines.h"
#include "tilewright/Fusion/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Transforms/Passes.h"

namespace tilewright {

namespace {

graph::Machine machineOf(const Device &device) {
  return {device.arch, std::max<int64_t>(device.multiprocessors, 1)};
}

graph::Machines machinesOf(const ProgramOptions &options) {
  graph::Machines machines;
  for (const auto &[place, device] : options.places)
    machines[place] = machineOf(device);
  return machines;
}

std::string archOf(const Device &device) {
  return std::string(device.arch ? hw::getTarget(*device.arch).name : "cpu");
}

struct ArchParser : llvm::cl::parser<std::string> {
  using llvm::cl::parser<std::string>::parser;

  /// Returns true on failure.
  static bool parse(llvm::cl::Option &option, StringRef, StringRef text,
                    std::string &value) {
    value = text;
    std::optional<hw::Arch> arch = hw::parseArch(text);
    return !(arch && hw::getTarget(*arch).isGPU()) &&
           option.error(Twine("expected ") + hw::kGPUNames);
  }
};

struct GPUFlags : PassPipelineOptions<GPUFlags> {
  Option<std::string, ArchParser> arch{*this, "arch",
                                       llvm::cl::desc("The GPU's architecture"),
                                       llvm::cl::init("sm_90")};
  Option<int64_t> multiprocessors{*this, "multiprocessors",
                                  llvm::cl::desc("Those of the GPU"),
                                  llvm::cl::init(hw::kMultiprocessors)};

  ProgramOptions options() const {
    return {.places = {},
            .device = {hw::parseArch(arch.getValue()), 0, multiprocessors}};
  }
};

} // namespace

void buildAscendPipeline(OpPassManager &passes, const CompileOptions &options,
                         PlanReport *report) {
  passes.addPass(createFlattenModules());
  passes.addPass(createResolveTarget({options.arch}));
  passes.addPass(createVerifyProgram({options.level}));
  passes.addPass(createPlaceTiles());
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
  buildKernelPipeline(
      passes, {target.arch, target.memory(hw::Space::Shared).capacity, 0},
      options.plan, report);
}

void buildSegmentPipeline(OpPassManager &passes,
                          const ProgramOptions &options) {
  passes.addPass(graph::createSegmentGraphs(
      {archOf(options.device), options.fuse}, machinesOf(options)));
}

void buildSchedulePipeline(OpPassManager &passes,
                           const ProgramOptions &options) {
  passes.addPass(graph::createScheduleGraphs(
      {archOf(options.device), options.choices}, machinesOf(options)));
  passes.addPass(createCSEPass());
  passes.addPass(createCanonicalizerPass());
  passes.addPass(createCSEPass());
}

void buildProgramPipeline(OpPassManager &passes,
                          const ProgramOptions &options) {
  const Device &device = options.device;
  fusion::SpecializeOptions facts = {.strides = options.fixesStrides,
                                     .overlap = options.usesPdl,
                                     .choices = {}};
  if (device.arch) {
    passes.addPass(createResolveTarget({archOf(device)}));
    passes.addPass(fusion::createSpecialize(facts));
    passes.addNestedPass<func::FuncOp>(tile::createSimplify());
    passes.addNestedPass<func::FuncOp>(tile::createMergeHalves());
    if (options.fuse)
      passes.addPass(fusion::createFuseLaunches());
  }
  facts.choices = options.choices;
  passes.addPass(fusion::createSpecialize(facts));
  passes.addPass(fusion::createOrderLaunches());
  if (device.arch) {
    passes.addPass(fusion::createFindConstants());
    passes.addNestedPass<func::FuncOp>(
        tile::createSplitWork({.multiprocessors = device.multiprocessors}));
    passes.addNestedPass<func::FuncOp>(tile::createFitSteps());
  }
  passes.addPass(fusion::createPlanWorkspace());
}

void buildKernelPipeline(OpPassManager &passes, const Device &device,
                         PlanMemoryOptions plan, PlanReport *report) {
  passes.addPass(createResolveTarget({archOf(device)}));
  OpPassManager &kernels = passes.nest<func::FuncOp>();
  kernels.addPass(tile::createPrefetch());
  kernels.addPass(tile::createAssignLayouts());
  kernels.addPass(tile::createBufferize());
  kernels.addPass(
      tile::createPipeline({device.multiprocessors, device.sharedBytes}));
  kernels.addPass(tile::createPeelTails());
  kernels.addPass(createCSEPass());
  if (device.sharedBytes && plan.capacities.empty())
    plan.capacities = {"shared=" + std::to_string(device.sharedBytes)};
  passes.addPass(createPlanMemory(plan, report));
  passes.addNestedPass<func::FuncOp>(tile::createInsertBarriers());
  passes.addNestedPass<func::FuncOp>(tile::createOverlapMatmuls());
  passes.addNestedPass<func::FuncOp>(tile::createPingPong());
}

void registerPipelines() {
  PassPipelineRegistration<>(
      "pto-ascend-pipeline", "Plan and synchronise kernels for Ascend",
      [](OpPassManager &passes) {
        CompileOptions options = {"", kAnyLevel, false, {}};
        options.sync.emplace();
        buildAscendPipeline(passes, options, nullptr);
      });
  PassPipelineRegistration<>(
      "pto-raise-pipeline", "From pto to kernels of the tile dialect",
      [](OpPassManager &passes) { buildRaisePipeline(passes, kAnyLevel); });
  PassPipelineRegistration<GPUFlags>(
      "pto-graph-pipeline", "From graphs to tile programs",
      [](OpPassManager &passes, const GPUFlags &flags) {
        buildSegmentPipeline(passes, flags.options());
        buildSchedulePipeline(passes, flags.options());
      });
  PassPipelineRegistration<GPUFlags>(
      "tile-program-pipeline", "Fuse, split, and plan programs' workspaces",
      [](OpPassManager &passes, const GPUFlags &flags) {
        buildProgramPipeline(passes, flags.options());
      });
  PassPipelineRegistration<GPUFlags>(
      "tile-kernel-pipeline", "From kernels on values to planned ones",
      [](OpPassManager &passes, const GPUFlags &flags) {
        buildKernelPipeline(passes, flags.options().device, {}, nullptr);
      });
}

} // namespace tilewright
