//===- DebugOps.h - Printing and trapping ---------------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_DEBUGOPS_H
#define TILEWRIGHT_DIALECT_PTO_DEBUGOPS_H

#include "tilewright/Dialect/PTO/PTODialect.h"

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/DebugOps.h.inc"

#endif // TILEWRIGHT_DIALECT_PTO_DEBUGOPS_H
