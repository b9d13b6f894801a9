//===- Reuse.cpp - Plans that reuse little, and late ----------------------===//
//
// A write into bytes that were just read must wait for the read, and inside a
// loop it waits in every iteration. So lifetimes are stretched: over the whole
// function, over whole loops, and then by ever fewer steps.
//
//===----------------------------------------------------------------------===//

#include "Reuse.h"
#include "tilewright/Planning/Spans.h"

namespace tilewright::planning {
namespace {

using packing::Buffer;
using packing::Problem;
using packing::Span;

/// Optional plans get this fraction of the budget each.
constexpr int kShare = 256;

/// Widens each span to the ends of the `ranges` that it reaches, and then by
/// `linger` ticks.
Problem stretch(const SpaceProblem &space, const std::vector<TickRange> &ranges,
                int64_t linger) {
  Problem problem = space.exact;
  auto around = [&](int64_t tick) {
    auto range = std::ranges::upper_bound(ranges, tick, {}, &TickRange::end);
    return range != ranges.end() && range->begin <= tick
               ? *range
               : TickRange{tick, tick + 1};
  };
  for (Buffer &buffer : problem.buffers) {
    std::vector<Span> spans;
    for (const Span &span : buffer.spans) {
      Span wide = {around(span.begin).begin,
                   std::min(around(span.end - 1).end + linger, space.ticks),
                   span.size};
      if (spans.empty() || spans.back().end < wide.begin)
        spans.push_back(wide);
      else
        spans = unite(spans, {wide});
    }
    buffer.spans = std::move(spans);
  }

  // The transient meets only what is really live, at an instant of their own.
  if (space.transient) {
    auto instant = [&](const Buffer &buffer) {
      return Span{space.ticks, space.ticks + 1, buffer.size()};
    };
    for (size_t i = 0; i < problem.buffers.size(); ++i)
      if (meet(space.exact.buffers[i], *space.transient))
        problem.buffers[i].spans.push_back(instant(problem.buffers[i]));
    problem.buffers.push_back(
        {{instant(*space.transient)}, 1, space.transient->fixed});
  }
  return problem;
}

std::optional<SpacePlan> tryFit(const Problem &problem, int64_t &budget,
                                int share) {
  if (packing::lowerBound(problem) > problem.capacity)
    return std::nullopt;
  SpacePlan plan = packing::fit(problem, std::max<int64_t>(budget, 0) / share);
  budget -= plan.steps;
  if (plan.outcome != Outcome::Placed)
    return std::nullopt;
  return plan;
}

} // namespace

std::optional<SpacePlan> fitWithoutReuse(const SpaceProblem &problem,
                                         int64_t &budget) {
  return tryFit(stretch(problem, {{0, problem.ticks}}, 0), budget, 32);
}

void fitWithSpareReuse(const SpaceProblem &problem, int64_t &budget,
                       const std::function<bool(SpacePlan)> &accept) {
  std::vector<TickRange> outermost, innermost;
  for (TickRange loop : problem.loops) {
    if (outermost.empty() || outermost.back().end <= loop.begin)
      outermost.push_back(loop);
    if (!innermost.empty() && loop.begin < innermost.back().end)
      innermost.pop_back();
    innermost.push_back(loop);
  }
  std::vector<std::vector<TickRange>> levels;
  if (problem.loops.size() > innermost.size())
    levels.push_back(outermost);
  if (!innermost.empty())
    levels.push_back(innermost);
  levels.emplace_back();

  for (const std::vector<TickRange> &ranges : levels)
    for (int64_t linger : {256, 64, 32, 16, 8, 4, 2, 0}) {
      if (linger >= problem.ticks || (linger == 0 && ranges.empty()))
        continue;
      if (std::optional<SpacePlan> plan =
              tryFit(stretch(problem, ranges, linger), budget, kShare)) {
        if (accept(std::move(*plan)))
          return;
        break;
      }
    }
}

} // namespace tilewright::planning
