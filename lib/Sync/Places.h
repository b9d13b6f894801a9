//===- Places.h - What an op reads and writes, and when two overlap -------===//

#ifndef TILEWRIGHT_SYNC_PLACES_H
#define TILEWRIGHT_SYNC_PLACES_H

#include "tilewright/Analysis/MemoryTrace.h"
#include "tilewright/Sync/PipeProgram.h"

namespace tilewright::sync {

/// Adds the claims of an op that runs on a pipe.
void findClaims(const Item &item, const Step &step, const MemoryTrace &trace,
                Indices &indices, std::vector<Claim> &claims);

/// Gives a claim on global memory its window, if that can be worked out.
void findWindow(Claim &claim, Indices &indices);

/// After how many iterations of `loop` a claim is back at the same slot.
int slotPeriod(const Claim &claim, const Item &loop);

/// Whether two claims on overlapping memory are apart after all, because of the
/// slots or the windows that they have at these times.
bool areApart(const Instance &earlier, const Claim &later, Indices &indices);

} // namespace tilewright::sync

#endif // TILEWRIGHT_SYNC_PLACES_H
