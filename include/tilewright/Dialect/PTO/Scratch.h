//===- Scratch.h - Scratch that the input may omit ------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_SCRATCH_H
#define TILEWRIGHT_DIALECT_PTO_SCRATCH_H

#include "tilewright/Dialect/PTO/PTODialect.h"

#include "tilewright/Dialect/PTO/Scratch.h.inc"

#endif // TILEWRIGHT_DIALECT_PTO_SCRATCH_H
