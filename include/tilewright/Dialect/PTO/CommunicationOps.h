//===- CommunicationOps.h - Transfers between ranks -----------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_COMMUNICATIONOPS_H
#define TILEWRIGHT_DIALECT_PTO_COMMUNICATIONOPS_H

#include "tilewright/Dialect/PTO/PTODialect.h"

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/CommunicationOps.h.inc"

#endif // TILEWRIGHT_DIALECT_PTO_COMMUNICATIONOPS_H
