//===- SyncOps.h - Fences and caches --------------------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_SYNCOPS_H
#define TILEWRIGHT_DIALECT_PTO_SYNCOPS_H

#include "tilewright/Dialect/PTO/FlagOps.h"

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/SyncOps.h.inc"

#endif // TILEWRIGHT_DIALECT_PTO_SYNCOPS_H
