//===- SectionOps.h - Code for one kind of core ---------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_SECTIONOPS_H
#define TILEWRIGHT_DIALECT_PTO_SECTIONOPS_H

#include "tilewright/Dialect/PTO/PTODialect.h"

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/SectionOps.h.inc"

#endif // TILEWRIGHT_DIALECT_PTO_SECTIONOPS_H
