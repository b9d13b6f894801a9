//===- Inline.h - Removes calls and sections ------------------------------===//

#ifndef TILEWRIGHT_TRANSFORMS_RAISE_INLINE_H
#define TILEWRIGHT_TRANSFORMS_RAISE_INLINE_H

#include "tilewright/Support/LLVM.h"

#include "mlir/IR/BuiltinOps.h"

namespace tilewright::raising {

/// Replaces each call and each section with its body. One block of threads does
/// the work of every kind of core. Every function must have at most one block.
LogicalResult inlineBodies(ModuleOp module);

} // namespace tilewright::raising

#endif // TILEWRIGHT_TRANSFORMS_RAISE_INLINE_H
