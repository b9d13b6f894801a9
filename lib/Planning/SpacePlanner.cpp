//===- SpacePlanner.cpp - Plans one address space -------------------------===//

#include "tilewright/Planning/SpacePlanner.h"
#include "InPlace.h"
#include "Reuse.h"

namespace tilewright::planning {
namespace {

SpacePlan planForSpeed(const SpaceProblem &problem, int64_t &budget) {
  std::optional<SpacePlan> plan = fitWithoutReuse(problem, budget);
  if (!plan)
    fitWithSpareReuse(problem, budget, [&](SpacePlan found) {
      plan = std::move(found);
      return true;
    });
  return plan ? std::move(*plan)
              : fitInPlace(problem, problem.exact.capacity, budget);
}

/// Tries the bound, which is usually attainable, and then descends from above.
SpacePlan planForSize(const SpaceProblem &problem, int64_t &bound,
                      int64_t &budget) {
  int64_t capacity = problem.exact.capacity;
  int64_t steps = budget / 2;
  budget -= steps;
  SpacePlan best = fitInPlace(problem, std::min(bound, capacity), steps);
  budget += steps;
  if (best.outcome != Outcome::Placed && bound < capacity)
    best = fitInPlace(problem, capacity, budget);
  while (best.outcome == Outcome::Placed && best.peak > bound) {
    SpacePlan lower = fitInPlace(problem, best.peak - 1, budget);
    if (lower.outcome == Outcome::Impossible)
      bound = best.peak;
    if (lower.outcome != Outcome::Placed)
      break;
    best = std::move(lower);
  }
  return best;
}

} // namespace

packing::Pressure leastPressure(const SpaceProblem &problem) {
  return packing::highestPressure(relax(problem));
}

SpacePlan planSpace(const SpaceProblem &problem, Goal goal, int64_t budget) {
  int64_t bound = packing::lowerBound(relax(problem)), left = budget;
  SpacePlan plan = goal == Goal::Speed ? planForSpeed(problem, left)
                                       : planForSize(problem, bound, left);
  if (plan.outcome == Outcome::Impossible)
    bound = std::max(bound, problem.exact.capacity + 1);
  plan.lowerBound = bound;
  plan.offsets.resize(problem.exact.buffers.size());
  plan.peak = packing::peakOf(problem.exact, plan.offsets);
  plan.steps = budget - left;
  return plan;
}

} // namespace tilewright::planning
