//===- QuantOps.h - Quantisation ------------------------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_QUANTOPS_H
#define TILEWRIGHT_DIALECT_PTO_QUANTOPS_H

#include "tilewright/Dialect/PTO/Scratch.h"

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/QuantOps.h.inc"

#endif // TILEWRIGHT_DIALECT_PTO_QUANTOPS_H
