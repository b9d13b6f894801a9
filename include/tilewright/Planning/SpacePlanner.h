//===- SpacePlanner.h - Plans one address space ---------------------------===//
//
// Decides how much to reuse, and which results take an operand's place, and
// poses the packing problems that follow. Like the solver, it knows no IR.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_PLANNING_SPACEPLANNER_H
#define TILEWRIGHT_PLANNING_SPACEPLANNER_H

#include "tilewright/Packing/Solver.h"

namespace tilewright::planning {

using packing::Offsets;
using packing::Outcome;

/// At `tick`, `result` is written. It may start where one of `sources` does,
/// and must stay clear of the rest of `operands`.
struct InPlaceOption {
  int64_t tick;
  size_t result;
  std::vector<size_t> sources;
  std::vector<size_t> operands;
};

struct TickRange {
  int64_t begin, end;
};

struct SpaceProblem {
  /// Each buffer with the spans in which it is really live.
  packing::Problem exact;
  /// Fixed bytes that some ops overwrite. What is live then must keep clear of
  /// them, but they count towards neither the peak nor reuse.
  std::optional<packing::Buffer> transient;
  /// In order of time.
  std::vector<InPlaceOption> inPlace;
  /// A loop comes before those inside it.
  std::vector<TickRange> loops;
  /// No span ends after this.
  int64_t ticks = 0;
  /// Where each buffer was before it was lifted. Empty if none was.
  std::vector<std::optional<int64_t>> previous;
};

enum class Goal : uint8_t {
  /// Fit, if possible without reuse. `improveOverlap` goes on from there.
  Speed,
  /// Make the peak as low as possible.
  Size
};

using SpacePlan = packing::Solution;

/// The problem with each result left out of its own op's tick. Every legal plan
/// solves it, so its bounds hold for all of them.
packing::Problem relax(const SpaceProblem &problem);

/// No plan, however much it does in place, needs fewer bytes at once than this.
packing::Pressure leastPressure(const SpaceProblem &problem);

SpacePlan planSpace(const SpaceProblem &problem, Goal goal, int64_t budget);

} // namespace tilewright::planning

#endif // TILEWRIGHT_PLANNING_SPACEPLANNER_H
