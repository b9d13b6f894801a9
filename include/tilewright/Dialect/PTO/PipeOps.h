//===- PipeOps.h - FIFOs between cube and vector --------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_PIPEOPS_H
#define TILEWRIGHT_DIALECT_PTO_PIPEOPS_H

#include "tilewright/Dialect/PTO/PTODialect.h"

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/PipeOps.h.inc"

#endif // TILEWRIGHT_DIALECT_PTO_PIPEOPS_H
