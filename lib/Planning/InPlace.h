//===- InPlace.h - Chooses which results take an operand's place ----------===//

#ifndef TILEWRIGHT_PLANNING_INPLACE_H
#define TILEWRIGHT_PLANNING_INPLACE_H

#include "tilewright/Planning/SpacePlanner.h"

namespace tilewright::planning {

/// Whether `offsets` is a plan within the capacity.
bool isLegal(const SpaceProblem &problem, const Offsets &offsets);

/// Finds a plan within `capacity`, if there is one, taking its steps out of
/// `budget`.
SpacePlan fitInPlace(const SpaceProblem &problem, int64_t capacity,
                     int64_t &budget);

} // namespace tilewright::planning

#endif // TILEWRIGHT_PLANNING_INPLACE_H
