//===- FunctionPlan.h - The plans of all of a function's spaces -----------===//

#ifndef TILEWRIGHT_TRANSFORMS_PLANMEMORY_FUNCTIONPLAN_H
#define TILEWRIGHT_TRANSFORMS_PLANMEMORY_FUNCTIONPLAN_H

#include "SpaceModel.h"
#include "tilewright/Timeline/Simulate.h"

namespace tilewright {

/// It changes no IR, and holds only while the traced ops stay as they are.
struct FunctionPlan {
  /// Poses the problems.
  FunctionPlan(MemoryTrace traced, const hw::Target &target);
  FunctionPlan(const FunctionPlan &) = delete;

  void place(planning::Goal goal, int64_t budget);
  bool fits() const;
  bool hasAutomaticBuffers() const;
  /// Chooses the reuse that costs the schedule least. The plan must fit.
  void improveOverlap(const timeline::Schedule &schedule, int64_t budget);
  bool reusesBytes() const;

  timeline::Placement placement() const;
  /// For each of the trace's buffers that is an owner.
  std::vector<int64_t> addresses() const;
  /// Says why the plan does not fit, or else checks it independently.
  LogicalResult check(int64_t budget, AddNotes addNotes = nullptr) const;
  FunctionReport report(Operation *function) const;

  hw::Target target;
  MemoryTrace trace;
  DataFlow flow;
  /// For each space that has buffers.
  std::vector<SpaceModel> models;
  std::vector<planning::SpacePlan> plans;
};

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_PLANMEMORY_FUNCTIONPLAN_H
