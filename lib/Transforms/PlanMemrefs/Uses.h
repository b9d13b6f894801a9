//===- Uses.h - What upstream's ops do with an allocation -----------------===//

#ifndef TILEWRIGHT_TRANSFORMS_PLANMEMREFS_USES_H
#define TILEWRIGHT_TRANSFORMS_PLANMEMREFS_USES_H

#include "tilewright/Support/LLVM.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace tilewright {

/// Whether the op runs one region at a time, and has done so when it ends.
bool isSequential(Operation *op);

/// The innermost region around an op that is not a sequential op's. Each run of
/// it needs an arena of its own.
Region &scopeOf(Operation *op);

struct MemrefUses {
  struct Use {
    OpOperand *operand;
    bool writes;
    /// It is sure to write every element of the allocation.
    bool overwrites;
  };
  SmallVector<Use> accesses;
  SmallVector<Operation *, 1> deallocs;
};

/// Follows an allocation through views, selects and regions. Returns nothing if
/// it escapes: if it may be used in a way, or at a time, that is not known.
std::optional<MemrefUses> findUses(memref::AllocOp alloc);

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_PLANMEMREFS_USES_H
