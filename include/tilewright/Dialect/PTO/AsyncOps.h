//===- AsyncOps.h - Transfers by the DMA engine ---------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_ASYNCOPS_H
#define TILEWRIGHT_DIALECT_PTO_ASYNCOPS_H

#include "tilewright/Dialect/PTO/PTODialect.h"
#include "tilewright/Dialect/PTO/Scratch.h"

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/AsyncOps.h.inc"

#endif // TILEWRIGHT_DIALECT_PTO_ASYNCOPS_H
