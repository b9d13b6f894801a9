//===- SelectOps.h - Comparing and choosing -------------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_SELECTOPS_H
#define TILEWRIGHT_DIALECT_PTO_SELECTOPS_H

#include "tilewright/Dialect/PTO/Scratch.h"

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/SelectOps.h.inc"

#endif // TILEWRIGHT_DIALECT_PTO_SELECTOPS_H
