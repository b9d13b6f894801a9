//===- SpaceModel.h - One space, as a planning problem --------------------===//

#ifndef TILEWRIGHT_TRANSFORMS_PLANMEMORY_SPACEMODEL_H
#define TILEWRIGHT_TRANSFORMS_PLANMEMORY_SPACEMODEL_H

#include "tilewright/Analysis/DataFlow.h"
#include "tilewright/Planning/SpacePlanner.h"
#include "tilewright/Transforms/PlanReport.h"

namespace tilewright {

/// Ties a `SpaceProblem` to the function that it came from.
struct SpaceModel {
  SpaceModel(const MemoryTrace &trace, const DataFlow &flow, hw::Space space,
             const hw::Target &target);

  /// The trace's buffer behind one of the problem's.
  const TraceBuffer &source(size_t index) const {
    return trace.buffers()[owners[index]];
  }
  bool isReserve(size_t index) const {
    return source(index).allocation.kind == Allocation::Reserve;
  }
  /// The name that the user gave a buffer, or else the op that writes it.
  std::string nameOf(size_t index) const;
  /// The op that runs at `tick`, or the nearest one before.
  Operation *opAt(int64_t tick) const;
  /// The bytes in use at each tick, if all that can work in place do.
  std::vector<int64_t> pressures() const;
  /// Whether a plan that fails would not, but for the hidden scratch.
  bool lacksRoomForScratch(int64_t budget) const;
  SpaceReport report(const planning::SpacePlan &plan) const;

  const MemoryTrace &trace;
  hw::Space space;
  /// What messages and reports call the space.
  std::string name;
  planning::SpaceProblem problem;
  /// For each buffer of the problem, its index in the trace.
  std::vector<unsigned> owners;
  /// The bytes that reserves take, each at its actual size.
  int64_t reserved = 0;
};

/// Adds to the error about an overflow at a tick.
using AddNotes =
    function_ref<void(InFlightDiagnostic &, const SpaceModel &, int64_t)>;

/// Reports why `plan` does not fit.
void explainFailure(const SpaceModel &model, const planning::SpacePlan &plan,
                    int64_t budget, AddNotes addNotes);

/// Refuses a given address in the bytes of a given reserve that is in use.
LogicalResult checkGivenReserves(const SpaceModel &model);

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_PLANMEMORY_SPACEMODEL_H
