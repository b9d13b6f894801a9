//===- Emit.h - Writes C++ for the pto-isa library ------------------------===//

#ifndef TILEWRIGHT_TARGET_ASCEND_EMIT_H
#define TILEWRIGHT_TARGET_ASCEND_EMIT_H

#include "tilewright/Support/LLVM.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace tilewright::ascend {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tilewright/Target/Ascend/Passes.h.inc"

/// Writes one source file for a module of planned `pto` functions, which it
/// leaves as it is.
LogicalResult emit(ModuleOp module, raw_ostream &stream);

} // namespace tilewright::ascend

#endif // TILEWRIGHT_TARGET_ASCEND_EMIT_H
