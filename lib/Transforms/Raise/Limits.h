//===- Limits.h - The forms that have no GPU code -------------------------===//

#ifndef TILEWRIGHT_TRANSFORMS_RAISE_LIMITS_H
#define TILEWRIGHT_TRANSFORMS_RAISE_LIMITS_H

#include "tilewright/Support/LLVM.h"

#include "mlir/IR/Operation.h"

namespace tilewright::raising {

/// Reports that `op` cannot be compiled for the GPU.
LogicalResult unsupported(Operation *op, const Twine &why);

/// Reports the first op within `root` whose form is beyond Raise.
LogicalResult checkLimits(Operation *root);

/// Reports a handle that is bound again in a way that Raise cannot follow.
/// There must be no calls.
LogicalResult checkRebinding(Operation *root);

} // namespace tilewright::raising

#endif // TILEWRIGHT_TRANSFORMS_RAISE_LIMITS_H
