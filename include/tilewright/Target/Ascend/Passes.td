//===- Passes.td - The lowering for Ascend, as a pass ---------------------===//

#ifndef TILEWRIGHT_TARGET_ASCEND_PASSES_TD
#define TILEWRIGHT_TARGET_ASCEND_PASSES_TD

include "mlir/Pass/PassBase.td"

def LowerToEmitC : Pass<"pto-lower-to-emitc", "::mlir::ModuleOp"> {
  let summary = "Turn planned pto into calls of the pto-isa library";
  let description = [{
    Replaces every function by an `emitc.func`. All tiles must have addresses.
    `mlir-translate --mlir-to-cpp` prints the result as `ptoas` does.
  }];
  let dependentDialects = ["::mlir::emitc::EmitCDialect"];
}

#endif // TILEWRIGHT_TARGET_ASCEND_PASSES_TD
