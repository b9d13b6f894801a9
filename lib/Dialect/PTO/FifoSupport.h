//===- FifoSupport.h - What the two forms of FIFO ops share ---------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_FIFOSUPPORT_H
#define TILEWRIGHT_DIALECT_PTO_FIFOSUPPORT_H

#include "OpSupport.h"

namespace tilewright::pto {

Pipe fifoPipe(FifoOpInterface op);
/// Adds the reads of the tiles by which `push` is scaled.
void readQuantVector(FifoOpInterface push, AccessList &list);

/// The rules for an op alone. `pto-verify-program` has those that span ops.
LogicalResult verifyFifoShape(FifoInitOpInterface op);
LogicalResult verifyFifoOp(FifoOpInterface op);
LogicalResult verifySide(Operation *op, KernelKind side);

} // namespace tilewright::pto

#endif // TILEWRIGHT_DIALECT_PTO_FIFOSUPPORT_H
