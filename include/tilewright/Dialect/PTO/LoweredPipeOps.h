//===- LoweredPipeOps.h - FIFOs as values ---------------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_LOWEREDPIPEOPS_H
#define TILEWRIGHT_DIALECT_PTO_LOWEREDPIPEOPS_H

#include "tilewright/Dialect/PTO/PTODialect.h"

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/LoweredPipeOps.h.inc"

#endif // TILEWRIGHT_DIALECT_PTO_LOWEREDPIPEOPS_H
