//===- Solver.h - Bounds and solvers for packing --------------------------===//

#ifndef TILEWRIGHT_PACKING_SOLVER_H
#define TILEWRIGHT_PACKING_SOLVER_H

#include "tilewright/Packing/Problem.h"

namespace tilewright::packing {

/// Search nodes allowed by default. Budgets count steps, not seconds, so that
/// the answer is the same on every machine.
inline constexpr int64_t kDefaultBudget = 2'000'000;

enum class Outcome : uint8_t { Placed, Impossible, BudgetSpent };

struct Solution {
  Outcome outcome = Outcome::Impossible;
  /// The best placement found. It never overlaps, but it is within the capacity
  /// only if the outcome is `Placed`.
  Offsets offsets;
  int64_t peak = 0;
  /// No placement has a lower peak than this.
  int64_t lowerBound = 0;
  /// Search nodes visited.
  int64_t steps = 0;
};

/// The most bytes that are in use at once, and the first time that they are.
struct Pressure {
  int64_t bytes = 0;
  int64_t time = 0;
};
Pressure highestPressure(const Problem &problem);

/// No placement has a lower peak than this.
int64_t lowerBound(const Problem &problem);

/// Finds any placement within the capacity. Given enough budget, the search is
/// complete. With none, only the heuristics run.
Solution fit(const Problem &problem, int64_t budget = kDefaultBudget);

/// Finds the placement with the lowest peak. It is proven lowest if the peak
/// equals the lower bound.
Solution minimize(const Problem &problem, int64_t budget = kDefaultBudget);

} // namespace tilewright::packing

#endif // TILEWRIGHT_PACKING_SOLVER_H
