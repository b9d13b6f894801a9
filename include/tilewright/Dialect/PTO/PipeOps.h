//===- PipeOps.h - FIFOs between cube and vector --------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_PIPEOPS_H
#define TILEWRIGHT_DIALECT_PTO_PIPEOPS_H

#include "tilewright/Dialect/PTO/PTODialect.h"

namespace tilewright::pto {

/// The `set_quant_scalar` or `set_quant_vector` ops whose scale a push may use,
/// the nearest first. Empty unless one of them is sure to have run.
SmallVector<Operation *, 1> findQuantSetters(FifoOpInterface push);

} // namespace tilewright::pto

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/PipeOps.h.inc"

#endif // TILEWRIGHT_DIALECT_PTO_PIPEOPS_H
