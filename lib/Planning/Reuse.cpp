//===- Reuse.cpp - Problems that reuse little, and late -------------------===//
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

std::vector<Span> widen(const std::vector<Span> &spans,
                        const std::vector<TickRange> &ranges, int64_t linger,
                        int64_t ticks) {
  auto around = [&](int64_t tick) {
    auto range = std::ranges::upper_bound(ranges, tick, {}, &TickRange::end);
    return range != ranges.end() && range->begin <= tick
               ? *range
               : TickRange{tick, tick + 1};
  };
  std::vector<Span> result;
  for (const Span &span : spans) {
    Span wide = {around(span.begin).begin,
                 std::min(around(span.end - 1).end + linger, ticks), span.size};
    auto reached = std::ranges::lower_bound(result, wide.begin, {}, &Span::end);
    std::vector<Span> tail = unite({reached, result.end()}, {wide});
    result.erase(reached, result.end());
    result.insert(result.end(), tail.begin(), tail.end());
  }
  return result;
}

} // namespace

std::optional<SpacePlan> fitWithoutReuse(const SpaceProblem &problem,
                                         int64_t &budget) {
  constexpr int64_t kShare = 32;
  Problem apart = problem.exact;
  for (Buffer &buffer : apart.buffers) {
    // The transient meets only what is really live, at an instant of their own.
    bool meets = problem.transient && meet(buffer, *problem.transient);
    if (!buffer.spans.empty())
      buffer.spans = {{0, meets ? 2 : 1, buffer.size()}};
  }
  if (problem.transient)
    apart.buffers.push_back(
        {{{1, 2, problem.transient->size()}}, 1, problem.transient->fixed});
  if (packing::lowerBound(apart) > apart.capacity)
    return std::nullopt;
  SpacePlan plan = packing::fit(apart, std::max<int64_t>(budget, 0) / kShare);
  budget -= plan.steps;
  if (plan.outcome != Outcome::Placed)
    return std::nullopt;
  return plan;
}

std::vector<std::vector<TickRange>> stretchLevels(const SpaceProblem &problem) {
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
  return levels;
}

SpaceProblem stretch(const SpaceProblem &problem,
                     const std::vector<TickRange> &ranges, int64_t linger,
                     const std::vector<bool> &chosen) {
  SpaceProblem wide = problem;
  std::vector<Buffer> &buffers = wide.exact.buffers;
  for (size_t i = 0; i < buffers.size(); ++i)
    if (chosen[i])
      buffers[i].spans = widen(buffers[i].spans, ranges, linger, wide.ticks);

  // An operand that now outlives its op has no place to give away.
  std::erase_if(wide.inPlace, [&](const InPlaceOption &option) {
    return sizeAt(buffers[option.result], option.tick - 1) > 0 ||
           std::ranges::all_of(option.sources, [&](size_t source) {
             return sizeAt(buffers[source], option.tick + 1) > 0;
           });
  });
  return wide;
}

void keepApart(SpaceProblem &problem, size_t first, size_t second) {
  for (size_t index : {first, second}) {
    Buffer &buffer = problem.exact.buffers[index];
    buffer.spans.push_back({problem.ticks, problem.ticks + 1, buffer.size()});
  }
  ++problem.ticks;
}

} // namespace tilewright::planning
