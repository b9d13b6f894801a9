//===- IndexingOps.h - Single elements, gathers and sorts -----------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_INDEXINGOPS_H
#define TILEWRIGHT_DIALECT_PTO_INDEXINGOPS_H

#include "tilewright/Dialect/PTO/Scratch.h"

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/IndexingOps.h.inc"

#endif // TILEWRIGHT_DIALECT_PTO_INDEXINGOPS_H
