//===- Solver.cpp - Heuristics first, then search -------------------------===//

#include "tilewright/Packing/Solver.h"
#include "Sweep.h"

#include <numeric>

namespace tilewright::packing {
namespace {

/// The largest number that divides the peak of every placement in which nothing
/// can slide down.
int64_t unitOf(const Problem &problem) {
  int64_t unit = 0;
  for (const Buffer &buffer : problem.buffers) {
    unit = std::gcd(unit, buffer.fixed.value_or(0));
    if (buffer.alignment > 1)
      unit = std::gcd(unit, buffer.alignment);
    for (const Span &span : buffer.spans)
      unit = std::gcd(unit, span.size);
  }
  return std::max<int64_t>(unit, 1);
}

/// A problem's independent parts, each with the best placement so far.
class Solver {
public:
  Solver(const Problem &problem, int64_t budget, const Interrupt &interrupt,
         bool lowest)
      : problem(problem), interrupt(interrupt), bound(lowerBound(problem)),
        unit(unitOf(problem)), budget(std::max<int64_t>(budget, 0)) {
    int64_t goodEnough = lowest ? bound : std::max(bound, problem.capacity);
    for (Sections &sections : splitIntoParts(problem)) {
      Placement best = firstFit(sections, goodEnough);
      parts.push_back({std::move(sections), std::move(best), std::nullopt});
    }
  }

  /// Brings every part down to `height`, giving each at most `slice` steps.
  Outcome lowerTo(int64_t height, int64_t slice) {
    if (height < bound)
      return Outcome::Impossible;
    height = height / unit * unit;
    Outcome overall = Outcome::Placed;
    for (Part &part : parts) {
      if (part.best.peak <= height)
        continue;
      Outcome outcome = lowerPart(part, height, slice);
      if (outcome == Outcome::Impossible) {
        bound = height + unit;
        return outcome;
      }
      if (outcome == Outcome::BudgetSpent)
        overall = outcome;
    }
    return overall;
  }

  /// Fits the capacity. Slices grow, so that one hard part cannot keep another
  /// from showing that the problem is impossible.
  bool fitCapacity() {
    auto tooHigh = [&](const Part &part) {
      return part.best.peak > problem.capacity;
    };
    if (bound <= problem.capacity)
      for (Part &part : parts)
        if (tooHigh(part))
          sweepPart(part);
    for (int64_t slice = kFirstSlice;; slice = doubled(slice)) {
      bool alone = std::ranges::count_if(parts, tooHigh) == 1;
      int64_t before = steps;
      Outcome outcome = lowerTo(problem.capacity, alone ? budget : slice);
      if (outcome != Outcome::BudgetSpent || steps == before)
        return outcome == Outcome::Placed;
    }
  }

  /// Works in rounds of growing slices. A round tries the bound, which is
  /// usually attainable, and then bisects. Heights close to the optimum are the
  /// hardest to decide, so it backs away from any that takes too long.
  void lowerAsFarAsPossible() {
    for (int64_t slice = kFirstSlice, before = -1; steps != before;
         slice = doubled(slice)) {
      before = steps;
      int64_t low = bound;
      int undecided = 0;
      for (int64_t height = low; low < peak();) {
        Outcome outcome = lowerTo(height, slice);
        undecided += outcome == Outcome::BudgetSpent;
        if (outcome != Outcome::Placed)
          low = height + unit;
        height = undecided < 3 ? low + (peak() - low) / unit / 2 * unit
                               : peak() - unit;
      }
    }
  }

  Solution finish() const {
    Solution solution;
    for (const Buffer &buffer : problem.buffers)
      solution.offsets.push_back(buffer.fixed.value_or(0));
    for (const Part &part : parts)
      for (size_t i = 0; i < part.sections.items.size(); ++i)
        solution.offsets[part.sections.items[i].buffer] = part.best.offsets[i];
    solution.peak = peakOf(problem, solution.offsets);
    solution.lowerBound = bound;
    solution.steps = steps;
    if (solution.peak <= problem.capacity)
      solution.outcome = Outcome::Placed;
    else if (bound <= problem.capacity)
      solution.outcome = Outcome::BudgetSpent;
    return solution;
  }

private:
  static constexpr int64_t kFirstSlice = 50'000;

  struct Part {
    Sections sections;
    Placement best;
    /// Built when the part is first searched.
    std::optional<Model> model;
  };

  /// The complete search soon settles a small part. A large one first gets
  /// sweeps of growing width, which together take a share of the budget.
  void sweepPart(Part &part) {
    constexpr size_t kFewestItems = 64;
    constexpr size_t kWidest = 1024;
    int64_t share = std::min(budget, kDefaultBudget) / 16;
    if (part.sections.items.size() < kFewestItems)
      return;
    for (size_t width = 2; width <= kWidest && steps < share; width *= 8) {
      SearchResult result = sweep(part.sections, problem.capacity, width,
                                  share - steps, part.best);
      steps += result.steps;
      if (result.outcome == Outcome::Placed)
        return;
    }
  }

  Outcome lowerPart(Part &part, int64_t height, int64_t slice) {
    constexpr int64_t kEntriesPerStep = 16;
    if (steps == budget || (interrupt && interrupt()))
      return Outcome::BudgetSpent;
    if (!part.model) {
      int64_t entries = Model::entriesFor(part.sections);
      if (entries > kMaxSearchEntries)
        return Outcome::BudgetSpent;
      steps += std::min(entries / kEntriesPerStep, budget - steps);
      if (steps == budget)
        return Outcome::BudgetSpent;
      part.model.emplace(part.sections);
    }
    SearchResult result =
        search(*part.model, height, std::min(slice, budget - steps), interrupt,
               ++searches, part.best);
    steps += result.steps;
    return result.outcome;
  }

  int64_t doubled(int64_t slice) const {
    return slice > budget / 2 ? budget : 2 * slice;
  }

  int64_t peak() const {
    int64_t highest = bound;
    for (const Part &part : parts)
      highest = std::max(highest, part.best.peak);
    return highest;
  }

  const Problem &problem;
  const Interrupt &interrupt;
  std::vector<Part> parts;
  int64_t bound, unit, budget, steps = 0;
  uint32_t searches = 0;
};

} // namespace

Solution fit(const Problem &problem, int64_t budget,
             const Interrupt &interrupt) {
  Solver solver(problem, budget, interrupt, /*lowest=*/false);
  solver.fitCapacity();
  return solver.finish();
}

Solution minimize(const Problem &problem, int64_t budget,
                  const Interrupt &interrupt) {
  Solver solver(problem, budget, interrupt, /*lowest=*/true);
  if (solver.fitCapacity())
    solver.lowerAsFarAsPossible();
  return solver.finish();
}

} // namespace tilewright::packing
