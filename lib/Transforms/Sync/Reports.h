//===- Reports.h - Errors for faulty synchronisation ----------------------===//

#ifndef TILEWRIGHT_TRANSFORMS_SYNC_REPORTS_H
#define TILEWRIGHT_TRANSFORMS_SYNC_REPORTS_H

#include "tilewright/Sync/CorePairs.h"
#include "tilewright/Sync/StaticCheck.h"

namespace tilewright {

/// A fault that `isCertain` is on every path to its op.
void reportFault(const sync::Fault &fault, bool isCertain = false);

/// Reports a race between the cores of each pair that has one, and then fails.
LogicalResult reportCoreRaces(ArrayRef<sync::CorePair> pairs);

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_SYNC_REPORTS_H
