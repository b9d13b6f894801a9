//===- ElementwiseOps.h - Elementwise ops and broadcasts ------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_ELEMENTWISEOPS_H
#define TILEWRIGHT_DIALECT_PTO_ELEMENTWISEOPS_H

#include "tilewright/Dialect/PTO/Scratch.h"
#include "tilewright/Dialect/PTO/Terms.h"

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/ElementwiseOps.h.inc"

#endif // TILEWRIGHT_DIALECT_PTO_ELEMENTWISEOPS_H
