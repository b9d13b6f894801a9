//===- SyncOps.h - Fences and caches --------------------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_SYNCOPS_H
#define TILEWRIGHT_DIALECT_PTO_SYNCOPS_H

#include "tilewright/Dialect/PTO/FlagOps.h"

namespace tilewright::pto {

/// Ids of signals between cores, a bit for each. a3 sends all its signals
/// through the chip's scheduler, and a5 has other ids within a block.
struct SignalIds {
  uint32_t scheduler = 0, inBlock = 0;

  bool any() const { return scheduler || inBlock; }
};

/// The ids that a signal or a `syncall` is known to use. Other ops have none.
SignalIds getSignalIds(Operation *op);

} // namespace tilewright::pto

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/SyncOps.h.inc"

#endif // TILEWRIGHT_DIALECT_PTO_SYNCOPS_H
