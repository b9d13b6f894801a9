//===- GlobalConflicts.h - Aliases, and conflicts through the cache -------===//

#ifndef TILEWRIGHT_SYNC_GLOBALCONFLICTS_H
#define TILEWRIGHT_SYNC_GLOBALCONFLICTS_H

#include "tilewright/Sync/PipeProgram.h"

namespace tilewright::sync {

/// Gives the numbered claims on global memory their `cacheConflicts` and, if
/// parameters may overlap, their `aliases`.
void findGlobalConflicts(PipeProgram &program, Indices &indices,
                         bool mayOverlap);

} // namespace tilewright::sync

#endif // TILEWRIGHT_SYNC_GLOBALCONFLICTS_H
