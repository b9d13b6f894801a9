//===- GlobalOps.h - Global memory and scalars ----------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_GLOBALOPS_H
#define TILEWRIGHT_DIALECT_PTO_GLOBALOPS_H

#include "tilewright/Dialect/PTO/PTODialect.h"

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/GlobalOps.h.inc"

#endif // TILEWRIGHT_DIALECT_PTO_GLOBALOPS_H
