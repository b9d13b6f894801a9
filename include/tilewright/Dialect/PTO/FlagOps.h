//===- FlagOps.h - Ordering between a core's pipes ------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_FLAGOPS_H
#define TILEWRIGHT_DIALECT_PTO_FLAGOPS_H

#include "tilewright/Dialect/PTO/PTODialect.h"

namespace tilewright::pto {
/// The event's number, as an index.
Attribute eventNumber(EventAttr event);
/// The pipe that does a `PTO_AnyWorkAttr`'s kind of work, or that is named.
Pipe pipeOfWork(Attribute work);
} // namespace tilewright::pto

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/FlagOps.h.inc"

#endif // TILEWRIGHT_DIALECT_PTO_FLAGOPS_H
