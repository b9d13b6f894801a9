//===- Limits.h - The forms that have no GPU code -------------------------===//

#ifndef TILEWRIGHT_TRANSFORMS_RAISE_LIMITS_H
#define TILEWRIGHT_TRANSFORMS_RAISE_LIMITS_H

#include "tilewright/Support/LLVM.h"

#include "mlir/IR/Operation.h"

namespace tilewright::raising {

/// For an op of a kind that Raise handles, why this form of it is beyond Raise;
/// otherwise empty.
StringRef findLimit(Operation *op);

} // namespace tilewright::raising

#endif // TILEWRIGHT_TRANSFORMS_RAISE_LIMITS_H
