//===- DeadScalars.h - Removes arithmetic that a rewrite left unused ------===//

#ifndef TILEWRIGHT_TRANSFORMS_DEADSCALARS_H
#define TILEWRIGHT_TRANSFORMS_DEADSCALARS_H

#include "tilewright/Support/LLVM.h"

#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "llvm/ADT/SetVector.h"

namespace tilewright {

/// Erases `start`, which may be null, if it is dead, and then what only it
/// used.
inline void eraseDeadScalars(Operation *start) {
  llvm::SmallSetVector<Operation *, 4> work;
  work.insert(start);
  while (!work.empty())
    if (Operation *op = work.pop_back_val(); op && isOpTriviallyDead(op)) {
      for (Value operand : op->getOperands())
        work.insert(operand.getDefiningOp());
      op->erase();
    }
}

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_DEADSCALARS_H
