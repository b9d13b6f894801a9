//===- PlanCheck.h - The independent check of a plan ----------------------===//
//
// Runs the trace forwards over the chosen addresses, noting whose data each
// write destroys, and objects if destroyed data is read. It uses neither the
// liveness analysis nor the solver.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_ANALYSIS_PLANCHECK_H
#define TILEWRIGHT_ANALYSIS_PLANCHECK_H

#include "tilewright/Analysis/MemoryTrace.h"

namespace tilewright {

/// `addresses` has an entry for each of the trace's buffers, of which only the
/// automatic owners' are read. Reports the first fault.
LogicalResult checkPlan(const MemoryTrace &trace, ArrayRef<int64_t> addresses,
                        const hw::Target &target);

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_PLANCHECK_H
