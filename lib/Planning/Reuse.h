//===- Reuse.h - Problems that reuse little, and late ---------------------===//

#ifndef TILEWRIGHT_PLANNING_REUSE_H
#define TILEWRIGHT_PLANNING_REUSE_H

#include "tilewright/Planning/SpacePlanner.h"

namespace tilewright::planning {

/// A plan in which no two buffers share a byte, if one is found.
std::optional<SpacePlan> fitWithoutReuse(const SpaceProblem &problem,
                                         int64_t &budget);

/// The sets of ranges that are worth stretching over, the widest first.
std::vector<std::vector<TickRange>> stretchLevels(const SpaceProblem &problem);

/// Widens each span of the `chosen` buffers to the ends of the `ranges` that it
/// reaches, and then by `linger` ticks. Any plan for the result is one for
/// `problem`.
SpaceProblem stretch(const SpaceProblem &problem,
                     const std::vector<TickRange> &ranges, int64_t linger,
                     const std::vector<bool> &chosen);

/// Forbids two buffers to share bytes.
void keepApart(SpaceProblem &problem, size_t first, size_t second);

} // namespace tilewright::planning

#endif // TILEWRIGHT_PLANNING_REUSE_H
