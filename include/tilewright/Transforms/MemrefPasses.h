//===- MemrefPasses.h - The planner, for upstream's dialects --------------===//

#ifndef TILEWRIGHT_TRANSFORMS_MEMREFPASSES_H
#define TILEWRIGHT_TRANSFORMS_MEMREFPASSES_H

#include "tilewright/Packing/Solver.h"
#include "tilewright/Support/LLVM.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace tilewright {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tilewright/Transforms/MemrefPasses.h.inc"

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_MEMREFPASSES_H
