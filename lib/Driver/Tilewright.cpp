//===- Tilewright.cpp - The C++ interface that stays compatible -----------===//

#include "tilewright/Driver/Tilewright.h"
#include "tilewright/Dialect/PTO/PTODialect.h"
#include "tilewright/Dialect/Tile/TileDialect.h"
#include "tilewright/Driver/Lower.h"
#include "tilewright/Driver/Verify.h"
#include "tilewright/Fusion/Passes.h"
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
  graph::registerDialects(registry);
}

void registerPasses() {
  tilewright::registerTransformsPasses();
  tile::registerTilePasses();
  fusion::registerFusionPasses();
  graph::registerGraphPasses();
  ascend::registerAscendPasses();
  registerPipelines();
  registerCanonicalizer();
  registerCSE();
  registerSymbolDCE();
  registerStripDebugInfo();
}

FailureOr<std::string> compile(ModuleOp module, const Options &options) {
  if (failed(verifyInput(module)))
    return failure();
  CompileOptions all{options.arch, kAnyLevel, options.replan, {}};
  if (options.insertSync)
    all.sync.emplace();
  OwningOpRef<ModuleOp> copy = module.clone();
  FailureOr<hw::Target> target = lower(*copy, all);
  if (failed(target))
    return failure();
  return emitCode(*copy, *target);
}

} // namespace tilewright
