//===- Pipelining.h - Spends free memory on overlap -----------------------===//

#ifndef TILEWRIGHT_TRANSFORMS_PLANMEMORY_PIPELINING_H
#define TILEWRIGHT_TRANSFORMS_PLANMEMORY_PIPELINING_H

#include "FunctionPlan.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

namespace tilewright {

struct PipelineLimits {
  /// Steps for all candidates, and apart from that for each of their spaces.
  int64_t budget;
  /// Between two pipes.
  int eventIds;
};

/// Takes a function for Ascend with a plan that fits. If unrolling loops and
/// moving loads ahead make it faster in the model, with its flags, does so,
/// replaces the plan and adds to `done`.
void pipeline(FunctionOpInterface function, std::unique_ptr<FunctionPlan> &plan,
              const timeline::Schedule &schedule, PipelineLimits limits,
              Rearrangement &done);

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_PLANMEMORY_PIPELINING_H
