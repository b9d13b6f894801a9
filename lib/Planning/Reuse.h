//===- Reuse.h - Plans that reuse little, and late ------------------------===//

#ifndef TILEWRIGHT_PLANNING_REUSE_H
#define TILEWRIGHT_PLANNING_REUSE_H

#include "tilewright/Planning/SpacePlanner.h"

#include <functional>

namespace tilewright::planning {

/// A plan in which no two buffers share a byte, if one is found.
std::optional<SpacePlan> fitWithoutReuse(const SpaceProblem &problem,
                                         int64_t &budget);

/// Tries ever more reuse, short of the exact lifetimes, and passes each plan
/// that fits to `accept` until it returns true.
void fitWithSpareReuse(const SpaceProblem &problem, int64_t &budget,
                       const std::function<bool(SpacePlan)> &accept);

} // namespace tilewright::planning

#endif // TILEWRIGHT_PLANNING_REUSE_H
