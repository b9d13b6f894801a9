//===- ReductionOps.h - Row and column reductions -------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_REDUCTIONOPS_H
#define TILEWRIGHT_DIALECT_PTO_REDUCTIONOPS_H

#include "tilewright/Dialect/PTO/Scratch.h"

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/ReductionOps.h.inc"

#endif // TILEWRIGHT_DIALECT_PTO_REDUCTIONOPS_H
