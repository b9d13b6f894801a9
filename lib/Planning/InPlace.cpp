//===- InPlace.cpp - Chooses which results take an operand's place --------===//
//
// "Exactly on top, or apart" is no constraint that the solver knows. Buffers
// that share a start are merged into one before packing. The two extremes, to
// merge nothing and to merge all that can be, nearly always decide. Behind them
// is a complete search: solve the relaxed problem, find an op whose operands
// overlap wrongly, and branch on that op's choices.
//
//===----------------------------------------------------------------------===//

#include "InPlace.h"
#include "tilewright/Packing/Checker.h"
#include "tilewright/Planning/Spans.h"

#include <numeric>

namespace tilewright::planning {
namespace {

using packing::Buffer;
using packing::Problem;
using packing::Span;

/// For each option, the index of a source or one of these.
using Choices = std::vector<int>;
constexpr int kApart = -1, kUndecided = -2;

void dropTick(Buffer &buffer, int64_t tick) {
  auto span = std::ranges::upper_bound(buffer.spans, tick, {}, &Span::end);
  if (span == buffer.spans.end() || span->begin > tick)
    return;
  Span before = {span->begin, tick, span->size};
  span->begin = tick + 1;
  if (span->begin == span->end)
    span = buffer.spans.erase(span);
  if (before.begin < before.end)
    buffer.spans.insert(span, before);
}

/// Calls `visit` with each pair of spans that share time, until it says no.
template <typename Visit>
bool allOverlaps(const Buffer &a, const Buffer &b, const Visit &visit) {
  if (b.spans.size() < a.spans.size())
    return allOverlaps(b, a, visit);
  for (const Span &x : a.spans)
    for (auto y = std::ranges::upper_bound(b.spans, x.begin, {}, &Span::end);
         y != b.spans.end() && y->begin < x.end; ++y)
      if (!visit(a, x, b, *y))
        return false;
  return true;
}

/// The problem under some choices. A merged buffer keeps its slot, but empty.
class Merged {
public:
  Merged(const SpaceProblem &space, const Choices &choices, int64_t capacity)
      : space(space), problem(space.exact), leaders(problem.buffers.size()) {
    problem.capacity = capacity;
    // Only the part of the transient that is below the capacity is in the way.
    if (space.transient && space.transient->fixed < capacity) {
      Buffer &transient = problem.buffers.emplace_back(*space.transient);
      for (Span &span : transient.spans)
        span.size = std::min(span.size, capacity - transient.fixed.value_or(0));
    }
    std::iota(leaders.begin(), leaders.end(), 0);
    for (size_t i = 0; i < choices.size(); ++i)
      if (choices[i] == kUndecided)
        dropTick(problem.buffers[space.inPlace[i].result],
                 space.inPlace[i].tick);
  }

  /// Returns false, and changes nothing, if the two would clash.
  bool merge(size_t first, size_t second) {
    size_t a = find(first), b = find(second);
    if (a == b)
      return true;
    if (problem.buffers[b].fixed)
      std::swap(a, b);
    Buffer &into = problem.buffers[a], &from = problem.buffers[b];
    if (from.fixed || !meetOnlyInPlace(a, b) ||
        (into.fixed && !clearsOtherFixed(from, a)))
      return false;
    into.spans = unite(into.spans, from.spans);
    into.alignment = std::lcm(into.alignment, from.alignment);
    from.spans.clear();
    leaders[b] = a;
    return true;
  }

  SpacePlan fit(int64_t &budget, int share) {
    SpacePlan plan =
        packing::fit(problem, std::max<int64_t>(budget, 0) / share);
    budget -= plan.steps;
    plan.offsets.resize(leaders.size());
    for (size_t i = 0; i < leaders.size(); ++i)
      plan.offsets[i] = plan.offsets[find(i)];
    plan.peak = packing::peakOf(space.exact, plan.offsets);
    return plan;
  }

private:
  size_t find(size_t buffer) {
    while (leaders[buffer] != buffer)
      buffer = leaders[buffer] = leaders[leaders[buffer]];
    return buffer;
  }

  bool meetOnlyInPlace(size_t a, size_t b) {
    auto inPlace = [&](const Buffer &, Span x, const Buffer &, Span y) {
      int64_t tick = std::max(x.begin, y.begin);
      auto option = std::ranges::lower_bound(space.inPlace, tick, {},
                                             &InPlaceOption::tick);
      if (std::min(x.end, y.end) != tick + 1 || option == space.inPlace.end() ||
          option->tick != tick)
        return false;
      size_t result = find(option->result), other = result == a ? b : a;
      return (result == a || result == b) &&
             std::ranges::all_of(option->operands, [&](size_t operand) {
               return find(operand) != other ||
                      std::ranges::count(option->sources, operand);
             });
    };
    return allOverlaps(problem.buffers[a], problem.buffers[b], inPlace);
  }

  /// The solver lets fixed buffers overlap, so it cannot be left to check this.
  bool clearsOtherFixed(Buffer joining, size_t leader) const {
    joining.fixed = problem.buffers[leader].fixed;
    auto apart = [](const Buffer &a, Span x, const Buffer &b, Span y) {
      int64_t distance = b.fixed.value_or(0) - a.fixed.value_or(0);
      return distance >= x.size || -distance >= y.size;
    };
    for (size_t i = 0; i < problem.buffers.size(); ++i)
      if (i != leader && problem.buffers[i].fixed &&
          !allOverlaps(joining, problem.buffers[i], apart))
        return false;
    return true;
  }

  const SpaceProblem &space;
  Problem problem;
  std::vector<size_t> leaders;
};

bool isBroken(const SpaceProblem &space, const InPlaceOption &option,
              const Offsets &offsets) {
  const std::vector<Buffer> &buffers = space.exact.buffers;
  int64_t start = offsets[option.result];
  int64_t end = start + sizeAt(buffers[option.result], option.tick);
  return std::ranges::any_of(option.operands, [&](size_t operand) {
    int64_t other = offsets[operand];
    if ((buffers[operand].fixed && buffers[option.result].fixed) ||
        (other == start && std::ranges::count(option.sources, operand)))
      return false;
    return other < end && start < other + sizeAt(buffers[operand], option.tick);
  });
}

SpacePlan search(const SpaceProblem &space, Choices &choices, int64_t capacity,
                 int64_t &budget) {
  SpacePlan plan;
  {
    Merged merged(space, choices, capacity);
    for (size_t i = 0; i < choices.size(); ++i)
      if (choices[i] >= 0 &&
          !merged.merge(space.inPlace[i].result,
                        space.inPlace[i].sources[choices[i]]))
        return plan;
    // Posing a problem costs something, even if it needs no search.
    budget -= 8 * std::ssize(space.exact.buffers);
    plan = merged.fit(budget, 1);
  }
  if (plan.outcome != Outcome::Placed)
    return plan;
  size_t broken = 0;
  while (broken < choices.size() &&
         (choices[broken] != kUndecided ||
          !isBroken(space, space.inPlace[broken], plan.offsets)))
    ++broken;
  if (broken == choices.size())
    return plan;

  plan = {budget > 0 ? Outcome::Impossible : Outcome::BudgetSpent, {}};
  for (int choice = static_cast<int>(space.inPlace[broken].sources.size());
       --choice >= kApart && plan.outcome == Outcome::Impossible;) {
    choices[broken] = choice;
    plan = search(space, choices, capacity, budget);
  }
  choices[broken] = kUndecided;
  return plan;
}

} // namespace

Problem relax(const SpaceProblem &problem) {
  Problem relaxed = problem.exact;
  for (const InPlaceOption &option : problem.inPlace)
    dropTick(relaxed.buffers[option.result], option.tick);
  return relaxed;
}

bool isLegal(const SpaceProblem &problem, const Offsets &offsets) {
  Problem relaxed = relax(problem);
  Offsets all = offsets;
  if (problem.transient) {
    relaxed.buffers.push_back(*problem.transient);
    all.push_back(problem.transient->fixed.value_or(0));
  }
  return !packing::check(relaxed, all) &&
         std::ranges::none_of(problem.inPlace,
                              [&](const InPlaceOption &option) {
                                return isBroken(problem, option, offsets);
                              });
}

SpacePlan fitInPlace(const SpaceProblem &problem, int64_t capacity,
                     int64_t &budget) {
  Choices apart(problem.inPlace.size(), kApart);
  Merged none(problem, apart, capacity), all = none;
  if (problem.inPlace.empty())
    return none.fit(budget, 1);
  for (const InPlaceOption &option : problem.inPlace)
    for (size_t source : option.sources)
      if (all.merge(option.result, source))
        break;

  SpacePlan best = none.fit(budget, 8);
  if (best.outcome == Outcome::Placed)
    return best;
  if (SpacePlan merged = all.fit(budget, 4);
      merged.outcome == Outcome::Placed || merged.peak < best.peak)
    best = std::move(merged);
  if (best.outcome == Outcome::Placed)
    return best;

  Choices choices(problem.inPlace.size(), kUndecided);
  SpacePlan found = search(problem, choices, capacity, budget);
  if (found.outcome == Outcome::Placed)
    return found;
  best.outcome = found.outcome;
  return best;
}

} // namespace tilewright::planning
