//===- VerifyFifos.h - The rules that span a FIFO's ops -------------------===//

#ifndef TILEWRIGHT_TRANSFORMS_VERIFYFIFOS_H
#define TILEWRIGHT_TRANSFORMS_VERIFYFIFOS_H

#include "tilewright/Support/LLVM.h"

#include "mlir/IR/BuiltinOps.h"

namespace tilewright {

/// Checks each FIFO op against its declaration, and each declaration against
/// the one at the other end.
LogicalResult verifyFifos(ModuleOp module);

/// Checks what the target's library demands of the two ends together.
LogicalResult verifyFifoLinks(ModuleOp module);

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_VERIFYFIFOS_H
