//===- Search.h - The complete search -------------------------------------===//

#ifndef TILEWRIGHT_PACKING_SEARCH_H
#define TILEWRIGHT_PACKING_SEARCH_H

#include "FirstFit.h"
#include "tilewright/Packing/Solver.h"

namespace tilewright::packing {

/// Looks for a placement of `part` within `capacity`, and writes it to `found`.
/// Takes the steps that it uses out of `budget`.
Outcome search(const Sections &part, int64_t capacity, int64_t &budget,
               Placement &found);

} // namespace tilewright::packing

#endif // TILEWRIGHT_PACKING_SEARCH_H
