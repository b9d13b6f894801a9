//===- MatmulOps.h - Matrix products --------------------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_MATMULOPS_H
#define TILEWRIGHT_DIALECT_PTO_MATMULOPS_H

#include "tilewright/Dialect/PTO/PTODialect.h"

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/MatmulOps.h.inc"

#endif // TILEWRIGHT_DIALECT_PTO_MATMULOPS_H
