//===- Overlap.h - Chooses the reuse that keeps the pipes busiest ---------===//

#ifndef TILEWRIGHT_PLANNING_OVERLAP_H
#define TILEWRIGHT_PLANNING_OVERLAP_H

#include "tilewright/Planning/SpacePlanner.h"
#include "tilewright/Timeline/Simulate.h"

namespace tilewright::planning {

/// Whether a buffer that could be moved shares bytes with another.
bool reusesBytes(const SpaceProblem &problem, const Offsets &offsets);

/// Takes a plan that fits for each of a function's spaces, and returns plans
/// whose modelled time together is no longer. A space that reuses nothing stays
/// as it is. Each of the others takes a small part of `budget`.
timeline::Placement improveOverlap(std::span<const SpaceProblem *const> spaces,
                                   const timeline::Placement &start,
                                   const timeline::Schedule &schedule,
                                   int64_t budget);

} // namespace tilewright::planning

#endif // TILEWRIGHT_PLANNING_OVERLAP_H
