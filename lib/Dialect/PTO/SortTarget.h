//===- SortTarget.h - What the library's sorts and merges demand ----------===//

#ifndef TILEWRIGHT_DIALECT_PTO_SORTTARGET_H
#define TILEWRIGHT_DIALECT_PTO_SORTTARGET_H

#include "OpSupport.h"
#include "tilewright/Dialect/PTO/IndexingOps.h"
#include "tilewright/Dialect/PTO/Terms.h"

namespace tilewright::pto {

/// A row that ends in a partial run is padded in scratch.
TileBufType sortScratch(TSort32Op op);
/// What the routine writes. That is a whole number of runs.
Region2D sortedPairs(const AccessList &list, TSort32Op op);
LogicalResult verifySortForTarget(TSort32Op op);
void guardSort(TSort32Op op, SmallVectorImpl<Guard> &guards);
/// If the last run may not fit in `dst`, sorts into a tile where it does, and
/// copies the pairs for which `dst` has room.
void legalizeSort(TSort32Op op, RewriterBase &rewriter);

/// Lists are merged into scratch, from which `dst` is then filled.
TileBufType mergeScratch(TMrgSortOp op);
LogicalResult verifyMergeForTarget(TMrgSortOp op);
void guardMerge(TMrgSortOp op, SmallVectorImpl<Guard> &guards);

} // namespace tilewright::pto

#endif // TILEWRIGHT_DIALECT_PTO_SORTTARGET_H
