//===- Verify.h - Verifies IR that nothing has checked yet ----------------===//

#ifndef TILEWRIGHT_DRIVER_VERIFY_H
#define TILEWRIGHT_DRIVER_VERIFY_H

#include "tilewright/Support/LLVM.h"

#include "mlir/IR/Operation.h"

namespace tilewright {

/// Checks the limits and runs the verifiers, in an order that is safe for any
/// input.
LogicalResult verifyInput(Operation *root);

} // namespace tilewright

#endif // TILEWRIGHT_DRIVER_VERIFY_H
