//===- Reordering.h - Moves ops so that a function fits -------------------===//

#ifndef TILEWRIGHT_TRANSFORMS_PLANMEMORY_REORDERING_H
#define TILEWRIGHT_TRANSFORMS_PLANMEMORY_REORDERING_H

#include "FunctionPlan.h"

namespace tilewright {

/// Moves ops within their blocks and dependences, to lower the pressure in the
/// spaces that do not fit. Returns the function's new plan, which may not fit
/// either, or null if nothing moved.
std::unique_ptr<FunctionPlan> reorderToFit(Operation *function,
                                           const FunctionPlan &failed,
                                           planning::Goal goal, int64_t budget);

/// Says whether the overflow at `tick` would be there in every order.
void noteOrders(InFlightDiagnostic &error, const FunctionPlan &plan,
                const SpaceModel &model, int64_t tick);

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_PLANMEMORY_REORDERING_H
