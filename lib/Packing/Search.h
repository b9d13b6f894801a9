//===- Search.h - The complete search -------------------------------------===//

#ifndef TILEWRIGHT_PACKING_SEARCH_H
#define TILEWRIGHT_PACKING_SEARCH_H

#include "FirstFit.h"
#include "Model.h"
#include "tilewright/Packing/Solver.h"

namespace tilewright::packing {

struct SearchResult {
  Outcome outcome;
  /// At least one, and at most the budget.
  int64_t steps;
};

/// Looks for a placement within `capacity`, which the fixed items must be
/// within already. If it finds one, moves the items of `placement` there.
SearchResult search(const Model &model, int64_t capacity, int64_t budget,
                    const Interrupt &interrupt, uint32_t seed,
                    Placement &placement);

} // namespace tilewright::packing

#endif // TILEWRIGHT_PACKING_SEARCH_H
