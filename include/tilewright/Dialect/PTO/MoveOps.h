//===- MoveOps.h - Loads, stores and copies -------------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_MOVEOPS_H
#define TILEWRIGHT_DIALECT_PTO_MOVEOPS_H

#include "tilewright/Dialect/PTO/Scratch.h"

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/MoveOps.h.inc"

#endif // TILEWRIGHT_DIALECT_PTO_MOVEOPS_H
