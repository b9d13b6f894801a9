//===- Plugin.cpp - The planner, for the stock mlir-opt -------------------===//

#include "tilewright/Transforms/MemrefPasses.h"

#include "mlir/Tools/Plugins/PassPlugin.h"

extern "C" LLVM_ATTRIBUTE_VISIBILITY_DEFAULT mlir::PassPluginLibraryInfo
mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "Tilewright", TILEWRIGHT_VERSION,
          tilewright::registerMemrefPasses};
}
