//===- IndexingOps.h - Single elements, gathers and sorts -----------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_INDEXINGOPS_H
#define TILEWRIGHT_DIALECT_PTO_INDEXINGOPS_H

#include "tilewright/Dialect/PTO/Scratch.h"

namespace tilewright::pto {

/// A pattern takes the element at `getFirst`, and each `getStep`-th after it.
int64_t getStep(MaskPattern pattern);
int64_t getFirst(MaskPattern pattern);

} // namespace tilewright::pto

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/IndexingOps.h.inc"

#endif // TILEWRIGHT_DIALECT_PTO_INDEXINGOPS_H
