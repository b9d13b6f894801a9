//===- Remedies.h - What flags between pipes cannot order -----------------===//

#ifndef TILEWRIGHT_SYNC_REMEDIES_H
#define TILEWRIGHT_SYNC_REMEDIES_H

#include "tilewright/Sync/SyncPlan.h"

#include <set>

namespace tilewright::sync {

/// What to do before an op. It always drains all pipes.
struct Remedy {
  Operation *before;
  /// Scalar stores must leave the data cache.
  bool writesBack = false;
  /// The data cache must drop the lines that transfers have overwritten.
  bool refreshes = false;
};

/// The remedies that keep the data cache and transfers in agreement, when
/// parameters do not overlap. They are outside every loop that they can be.
std::vector<Remedy> findCacheRemedies(const PipeProgram &program);

/// The remedies that are needed only if some pointer parameters overlap.
struct OverlapRemedies {
  std::vector<Remedy> remedies;
  /// The numbers of the parameters whose overlap matters, the lower first.
  std::set<std::pair<unsigned, unsigned>> pairs;
};

/// Adds those that the program needs once it has the links.
void findOverlapRemedies(const PipeProgram &program, ArrayRef<Link> links,
                         OverlapRemedies &found);

} // namespace tilewright::sync

#endif // TILEWRIGHT_SYNC_REMEDIES_H
