//===- AggregateOps.h - Structs and event ids on the stack ----------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_AGGREGATEOPS_H
#define TILEWRIGHT_DIALECT_PTO_AGGREGATEOPS_H

#include "tilewright/Dialect/PTO/PTODialect.h"

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/AggregateOps.h.inc"

#endif // TILEWRIGHT_DIALECT_PTO_AGGREGATEOPS_H
