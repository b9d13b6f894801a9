//===- Stages.h - The stages of planning synchronisation ------------------===//

#ifndef TILEWRIGHT_SYNC_STAGES_H
#define TILEWRIGHT_SYNC_STAGES_H

#include "tilewright/Sync/SyncPlan.h"

namespace tilewright::sync {

/// The next smaller home of a carried link, if there is one.
std::optional<Extent> narrowerHome(const Link &link);

/// Links that together order nearly every conflict, with many to spare.
std::vector<Link> proposeLinks(const PipeProgram &program);

/// Leaves links that order every conflict, and of which each is needed, as far
/// as a budget allows to tell.
void selectLinks(const PipeProgram &program, SyncPlan &plan);

/// Returns whether any link had to be made stronger for want of ids.
bool assignIds(const PipeProgram &program, std::vector<Link> &links,
               int eventIds, const FlagSet &taken);

} // namespace tilewright::sync

#endif // TILEWRIGHT_SYNC_STAGES_H
