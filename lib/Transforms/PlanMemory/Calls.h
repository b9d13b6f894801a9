//===- Calls.h - The buffers of functions that run together ---------------===//

#ifndef TILEWRIGHT_TRANSFORMS_PLANMEMORY_CALLS_H
#define TILEWRIGHT_TRANSFORMS_PLANMEMORY_CALLS_H

#include "tilewright/Analysis/MemoryTrace.h"

#include "mlir/IR/BuiltinOps.h"

namespace tilewright {

/// Each function is planned alone, so two that run together must not both need
/// a space in which one of them is automatic.
class CallCheck {
public:
  explicit CallCheck(ModuleOp module);

  LogicalResult check(Operation *function, const MemoryTrace &trace) const;

private:
  struct Function {
    /// Those that it calls, and those that call it.
    std::array<SmallVector<Operation *, 0>, 2> neighbours;
    /// Where its first buffer in each space is.
    std::array<LocationAttr, hw::kNumSpaces> buffers;
  };
  DenseMap<Operation *, Function> functions;
};

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_PLANMEMORY_CALLS_H
