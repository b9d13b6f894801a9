//===- Solver.h - Bounds and solvers for packing --------------------------===//

#ifndef TILEWRIGHT_PACKING_SOLVER_H
#define TILEWRIGHT_PACKING_SOLVER_H

#include "tilewright/Packing/Problem.h"

#include <functional>

namespace tilewright::packing {

/// Budgets count steps, not seconds, so that the answer is the same on every
/// machine. A step is a fixed amount of search work, about half a microsecond.
inline constexpr int64_t kDefaultBudget = 5'000'000;

/// The search holds an entry for each pair of buffers that are live together,
/// and for each buffer at each local peak of pressure. A stretch of time with
/// more than this is left to the heuristics, whatever the budget.
inline constexpr int64_t kMaxSearchEntries = int64_t{1} << 24;

/// Polled during the search, if set. Once it returns true, the solver stops as
/// if its budget were spent.
using Interrupt = std::function<bool()>;

enum class Outcome : uint8_t { Placed, Impossible, BudgetSpent };

struct Solution {
  Outcome outcome = Outcome::Impossible;
  /// The best placement found. It never overlaps, but it is within the capacity
  /// only if the outcome is `Placed`.
  Offsets offsets;
  int64_t peak = 0;
  /// No placement has a lower peak than this.
  int64_t lowerBound = 0;
  /// The part of the budget that was used.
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
Solution fit(const Problem &problem, int64_t budget = kDefaultBudget,
             const Interrupt &interrupt = {});

/// Finds the placement with the lowest peak. It is proven lowest if the peak
/// equals the lower bound.
Solution minimize(const Problem &problem, int64_t budget = kDefaultBudget,
                  const Interrupt &interrupt = {});

} // namespace tilewright::packing

#endif // TILEWRIGHT_PACKING_SOLVER_H
