//===- Solver.cpp - Heuristics first, then search -------------------------===//

#include "tilewright/Packing/Solver.h"
#include "Search.h"

#include <numeric>

namespace tilewright::packing {
namespace {

/// A problem's independent parts, each with the best placement so far.
class Solver {
public:
  Solver(const Problem &problem, int64_t budget, bool lowest)
      : problem(problem), parts(splitIntoParts(problem)),
        bound(lowerBound(problem)), budget(budget), budgetLeft(budget) {
    for (const Sections &part : parts)
      best.push_back(firstFit(
          part, lowest ? bound : std::max(bound, problem.capacity)));
    for (const Buffer &buffer : problem.buffers) {
      unit = std::gcd(unit, buffer.fixed.value_or(0));
      if (buffer.alignment > 1)
        unit = std::gcd(unit, buffer.alignment);
      for (const Span &span : buffer.spans)
        unit = std::gcd(unit, span.size);
    }
    unit = std::max<int64_t>(unit, 1);
  }

  /// Brings every part down to `height`, with one in `share` of the steps left.
  Outcome lowerTo(int64_t height, int share) {
    if (height < bound)
      return Outcome::Impossible;
    int64_t steps = budgetLeft / share;
    budgetLeft -= steps;
    Outcome outcome = Outcome::Placed;
    for (size_t i = 0; i < parts.size() && outcome == Outcome::Placed; ++i)
      if (best[i].peak > height)
        outcome = search(parts[i], height, steps, best[i]);
    budgetLeft += steps;
    if (outcome == Outcome::Impossible)
      bound = (height / unit + 1) * unit;
    return outcome;
  }

  /// Tries the bound, which is usually attainable, and then bisects.
  void lowerAsFarAsPossible() {
    int64_t low = bound;
    for (int64_t height = low; low < peak() && budgetLeft > 0;
         height = low + (peak() - low) / unit / 2 * unit)
      if (lowerTo(height, 2) != Outcome::Placed)
        low = height + unit;
  }

  Solution finish() const {
    Solution solution;
    for (const Buffer &buffer : problem.buffers)
      solution.offsets.push_back(buffer.fixed.value_or(0));
    for (size_t p = 0; p < parts.size(); ++p)
      for (size_t i = 0; i < parts[p].items.size(); ++i)
        solution.offsets[parts[p].items[i].buffer] = best[p].offsets[i];
    solution.peak = peakOf(problem, solution.offsets);
    solution.lowerBound = bound;
    solution.steps = budget - budgetLeft;
    if (solution.peak <= problem.capacity)
      solution.outcome = Outcome::Placed;
    else if (bound <= problem.capacity)
      solution.outcome = Outcome::BudgetSpent;
    return solution;
  }

private:
  int64_t peak() const {
    int64_t highest = bound;
    for (const Placement &placement : best)
      highest = std::max(highest, placement.peak);
    return highest;
  }

  const Problem &problem;
  std::vector<Sections> parts;
  std::vector<Placement> best;
  int64_t bound;
  /// Every peak worth trying is a multiple of this.
  int64_t unit = 0;
  int64_t budget, budgetLeft;
};

} // namespace

Solution fit(const Problem &problem, int64_t budget) {
  Solver solver(problem, budget, /*lowest=*/false);
  solver.lowerTo(problem.capacity, 1);
  return solver.finish();
}

Solution minimize(const Problem &problem, int64_t budget) {
  Solver solver(problem, budget, /*lowest=*/true);
  if (solver.lowerTo(problem.capacity, 1) == Outcome::Placed)
    solver.lowerAsFarAsPossible();
  return solver.finish();
}

} // namespace tilewright::packing
