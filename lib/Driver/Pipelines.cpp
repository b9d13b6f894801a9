//===- Pipelines.cpp - The passes, in order -------------------------------===//

#include "tilewright/Driver/Pipelines.h"
#include "tilewright/Dialect/PTO/PTODialect.h"
#include "tilewright/Dialect/Tile/Passes.h"
#include "tilewright/Dialect/Tile/TileDialect.h"
#include "tilewright/Target/Ascend/Emit.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/Passes.h"

namespace tilewright {

void registerDialects(DialectRegistry &registry) {
  registry.insert<arith::ArithDialect, cf::ControlFlowDialect,
                  func::FuncDialect, math::MathDialect, memref::MemRefDialect,
                  pto::PTODialect, scf::SCFDialect, tile::TileDialect>();
}

void registerPasses() {
  tilewright::registerTransformsPasses();
  tile::registerTilePasses();
  ascend::registerAscendPasses();
  registerCanonicalizer();
  registerCSE();
  registerSymbolDCE();
  registerStripDebugInfo();
}

void buildAscendPipeline(OpPassManager &passes, const CompileOptions &options,
                         PlanReport *report) {
  passes.addPass(createFlattenModules());
  passes.addPass(createResolveTarget({options.arch}));
  passes.addPass(createVerifyProgram({options.level}));
  if (options.verifyTarget)
    passes.addPass(createVerifyTarget());
  if (options.replan)
    passes.addPass(createLiftAddresses());
  passes.addPass(createSupplyScratch());
  passes.addPass(createPlanMemory(options.plan, report));
  passes.addPass(createDropIdleCopies());
  if (options.sync)
    passes.addPass(createInsertSync(*options.sync));
  if (options.sync && report)
    passes.addPass(createReportTime(*report));
}

void buildGPUPipeline(OpPassManager &passes, const CompileOptions &options,
                      const hw::Target &target, PlanReport *report) {
  passes.addPass(createFlattenModules());
  // Raise reads the kernel as the Ascend core that it was written for would.
  passes.addPass(createResolveTarget());
  passes.addPass(createVerifyProgram({options.level}));
  passes.addPass(createRaise());
  passes.addPass(createResolveTarget({std::string(target.name)}));
  for (int round = 0; round < 2; ++round) {
    passes.addPass(createCSEPass());
    passes.addPass(createCanonicalizerPass());
  }
  OpPassManager &kernels = passes.nest<func::FuncOp>();
  if (options.blocks) {
    kernels.addPass(
        tile::createSplitWork({options.blocks, options.multiprocessors}));
    kernels.addPass(createCSEPass());
  }
  kernels.addPass(tile::createAssignLayouts());
  kernels.addPass(tile::createBufferize());
  kernels.addPass(
      tile::createPipeline({target.memory(hw::Space::Shared).capacity}));
  kernels.addPass(createCSEPass());
  passes.addPass(createPlanMemory(options.plan, report));
  passes.addNestedPass<func::FuncOp>(tile::createInsertBarriers());
}

} // namespace tilewright
