//===- BufferOps.h - Tiles, reserves and their views ----------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_BUFFEROPS_H
#define TILEWRIGHT_DIALECT_PTO_BUFFEROPS_H

#include "tilewright/Dialect/PTO/PTODialect.h"

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/BufferOps.h.inc"

#endif // TILEWRIGHT_DIALECT_PTO_BUFFEROPS_H
