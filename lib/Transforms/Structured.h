//===- Structured.h - The control flow that the analyses follow -----------===//

#ifndef TILEWRIGHT_TRANSFORMS_STRUCTURED_H
#define TILEWRIGHT_TRANSFORMS_STRUCTURED_H

#include "tilewright/Dialect/PTO/PTODialect.h"

namespace tilewright {

/// Refuses tiles and pipes among branches between blocks. Each pass that traces
/// memory asks, since it may be run alone.
inline LogicalResult checkStructured(Operation *root) {
  return failure(
      root->walk([](Region *region) {
            if (region->empty() || region->hasOneBlock())
              return WalkResult::advance();
            return region->walk([](Operation *op) -> WalkResult {
              if (!isa<BufferOpInterface, AccessOpInterface,
                       pto::PipeOpInterface, pto::FlagOpInterface>(op))
                return WalkResult::advance();
              return op->emitOpError(
                  "cannot be among branches between blocks, which are for "
                  "scalar code only; use 'scf.if' and 'scf.for'");
            });
          })
          .wasInterrupted());
}

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_STRUCTURED_H
