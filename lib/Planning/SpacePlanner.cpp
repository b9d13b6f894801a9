//===- SpacePlanner.cpp - Plans one address space -------------------------===//

#include "tilewright/Planning/SpacePlanner.h"
#include "InPlace.h"
#include "Reuse.h"

namespace tilewright::planning {
namespace {

/// The previous addresses, with any new buffers fitted around them, if that is
/// a legal plan.
std::optional<SpacePlan> fitAsBefore(const SpaceProblem &problem,
                                     int64_t &budget) {
  constexpr int64_t kShare = 256;
  if (problem.previous.empty())
    return std::nullopt;
  SpaceProblem pinned = problem;
  pinned.inPlace.clear();
  for (size_t i = 0; i < problem.previous.size(); ++i)
    if (problem.previous[i])
      pinned.exact.buffers[i].fixed = problem.previous[i];
  int64_t steps = budget / kShare;
  budget -= steps;
  SpacePlan plan = fitInPlace(pinned, problem.exact.capacity, steps);
  budget += steps;
  if (plan.outcome != Outcome::Placed || !isLegal(problem, plan.offsets))
    return std::nullopt;
  return plan;
}

SpacePlan planForSpeed(const SpaceProblem &problem, int64_t &budget) {
  std::optional<SpacePlan> plan = fitWithoutReuse(problem, budget);
  if (!plan)
    plan = fitAsBefore(problem, budget);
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
  if (best.outcome != Outcome::Placed) {
    if (std::optional<SpacePlan> before = fitAsBefore(problem, budget))
      best = std::move(*before);
    else if (bound < capacity)
      best = fitInPlace(problem, capacity, budget);
  }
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
