//===- Claims.h - What an op reads and writes -----------------------------===//

#ifndef TILEWRIGHT_SYNC_CLAIMS_H
#define TILEWRIGHT_SYNC_CLAIMS_H

#include "tilewright/Sync/PipeProgram.h"

namespace tilewright::sync {

/// By FIFO id, how many of a function's ops pop it.
using PopCounts = DenseMap<int64_t, int>;
PopCounts countPops(Operation *function);

/// Adds the claims of an op that runs on a pipe.
void findClaims(const Item &item, const Step &step, const MemoryTrace &trace,
                const PopCounts &pops, Indices &indices,
                std::vector<Claim> &claims);

} // namespace tilewright::sync

#endif // TILEWRIGHT_SYNC_CLAIMS_H
