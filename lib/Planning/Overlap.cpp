//===- Overlap.cpp - Chooses the reuse that keeps the pipes busiest -------===//
//
// Spaces are planned one at a time, but judged by the whole function's time.
// Double buffering in one space often gains nothing until another has it too,
// so the spaces that are still to come are taken to have room without end.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Planning/Overlap.h"
#include "InPlace.h"
#include "Reuse.h"

#include <bit>
#include <set>

namespace tilewright::planning {
namespace {

using timeline::Placement;
using timeline::Schedule;
using timeline::Stall;
using timeline::Timing;

/// The search of one space gets this fraction of the budget.
constexpr int64_t kSpaceShare = 32;
/// One attempt to fit gets this fraction of that.
constexpr int64_t kFitShare = 64;
/// The refits in a row that may gain nothing before a search gives up.
constexpr int kPatience = 24;

/// Offsets at which nothing is reused, whatever the capacity.
Offsets spreadOut(const SpaceProblem &problem) {
  Offsets offsets;
  int64_t top = problem.exact.capacity;
  for (const packing::Buffer &buffer : problem.exact.buffers) {
    offsets.push_back(buffer.fixed.value_or(top));
    top += buffer.size();
  }
  return offsets;
}

/// The buffers of a space that more than one pipe touches. The
/// rest can share bytes among themselves for nothing.
std::vector<bool> findHandedOver(const Schedule &schedule, unsigned space,
                                 size_t count) {
  std::vector<unsigned> pipes(count);
  for (const timeline::Event &event : schedule.events())
    for (timeline::Use use : schedule.uses(event))
      if (const timeline::Bytes &bytes = schedule.bytes()[use.bytes];
          bytes.space == space && bytes.buffer)
        pipes[*bytes.buffer] |= 1U << static_cast<unsigned>(event.pipe);
  std::vector<bool> handedOver(count);
  for (size_t i = 0; i < count; ++i)
    handedOver[i] = std::popcount(pipes[i]) > 1;
  return handedOver;
}

/// The search for one space's plan, with those of the others held still.
class SpaceSearch {
public:
  SpaceSearch(const SpaceProblem &problem, unsigned space,
              const Schedule &schedule, Placement placement, int64_t budget)
      : problem(problem), space(space), schedule(schedule),
        placement(std::move(placement)), left(budget / kSpaceShare),
        slice(left / kFitShare) {}

  Offsets run(const Offsets &start) {
    ideal = time(spreadOut(problem)).cycles;
    consider(start);
    // The model is not exact, so of equal plans the roomiest is the safest.
    winsTies = true;

    size_t count = problem.exact.buffers.size();
    std::vector<bool> all(count, true);
    std::vector<bool> handedOver = findHandedOver(schedule, space, count);
    std::vector<SpaceProblem> bases;
    for (const std::vector<TickRange> &ranges : stretchLevels(problem))
      for (const std::vector<bool> *chosen : {&all, &handedOver})
        if (!isDone() && (chosen == &all || handedOver != all))
          if (std::optional<SpaceProblem> base = climb(ranges, *chosen))
            bases.push_back(std::move(*base));

    winsTies = false;
    if (!bases.empty())
      separateStalls(std::move(bases.back()));
    separateStalls(problem);
    return best;
  }

private:
  bool isDone() const {
    return left <= 0 || (bestCycles <= ideal && !winsTies);
  }

  Timing time(const Offsets &offsets) {
    placement[space] = offsets;
    Timing timing = simulate(schedule, placement);
    left -= timing.steps;
    return timing;
  }

  Timing consider(const Offsets &offsets) {
    Timing timing = time(offsets);
    if (timing.cycles < bestCycles ||
        (timing.cycles == bestCycles && winsTies)) {
      best = offsets;
      bestCycles = timing.cycles;
      winsTies = false;
    }
    return timing;
  }

  static int64_t countSpans(const SpaceProblem &posed) {
    int64_t count = 0;
    for (const packing::Buffer &buffer : posed.exact.buffers)
      count += std::ssize(buffer.spans);
    return count;
  }

  bool mayFit(const SpaceProblem &posed) {
    left -= countSpans(posed);
    return leastPressure(posed).bytes <= posed.exact.capacity;
  }

  std::optional<Timing> tryFit(const SpaceProblem &posed) {
    if (!mayFit(posed))
      return std::nullopt;
    int64_t steps = slice;
    SpacePlan plan = fitInPlace(posed, posed.exact.capacity, steps);
    // The heuristics count no steps of their own.
    left -= slice - steps + 6 * countSpans(posed);
    if (plan.outcome != Outcome::Placed)
      return std::nullopt;
    return consider(plan.offsets);
  }

  /// Tries the longest lifetimes that fit, and returns their problem.
  std::optional<SpaceProblem> climb(const std::vector<TickRange> &ranges,
                                    const std::vector<bool> &chosen) {
    static constexpr std::array<int64_t, 8> kLingers = {256, 64, 32, 16,
                                                        8,   4,  2,  0};
    auto tooLong = [&](int64_t linger) {
      return !mayFit(stretch(problem, ranges, linger, chosen));
    };
    for (auto linger = std::ranges::partition_point(kLingers, tooLong);
         linger != kLingers.end() && !isDone(); ++linger)
      if (SpaceProblem posed = stretch(problem, ranges, *linger, chosen);
          tryFit(posed))
        return posed;
    return std::nullopt;
  }

  /// Keeps apart the pairs that cost most, for as long as that still fits. A
  /// refit that gains nothing stands, since one stall often hides another.
  void separateStalls(SpaceProblem posed) {
    std::optional<Timing> timing = isDone() ? std::nullopt : tryFit(posed);
    std::set<std::pair<unsigned, unsigned>> refused;
    size_t batch = problem.exact.buffers.size();
    for (int idle = 0; timing && idle < kPatience && !isDone(); ++idle) {
      std::vector<Stall> stalls;
      for (const Stall &stall : timing->stalls)
        if (stall.space == space && stalls.size() < batch &&
            !refused.contains({stall.first, stall.second}) &&
            !(posed.exact.buffers[stall.first].fixed &&
              posed.exact.buffers[stall.second].fixed))
          stalls.push_back(stall);
      if (stalls.empty())
        return;

      SpaceProblem next = posed;
      for (const Stall &stall : stalls)
        keepApart(next, stall.first, stall.second);
      int64_t before = bestCycles;
      if (std::optional<Timing> refit = tryFit(next)) {
        posed = std::move(next);
        timing = std::move(refit);
        batch = std::max(batch, 2 * stalls.size());
      } else if (stalls.size() > 1) {
        batch = stalls.size() / 2;
      } else {
        refused.emplace(stalls[0].first, stalls[0].second);
      }
      if (bestCycles < before)
        idle = 0;
    }
  }

  const SpaceProblem &problem;
  unsigned space;
  const Schedule &schedule;
  Placement placement;
  int64_t left, slice;
  /// The time with no reuse in this space.
  int64_t ideal = 0;
  Offsets best;
  int64_t bestCycles = INT64_MAX;
  bool winsTies = false;
};

} // namespace

bool reusesBytes(const SpaceProblem &problem, const Offsets &offsets) {
  std::vector<std::pair<int64_t, const packing::Buffer *>> places;
  for (size_t i = 0; i < offsets.size(); ++i)
    if (problem.exact.buffers[i].size() > 0)
      places.emplace_back(offsets[i], &problem.exact.buffers[i]);
  std::ranges::sort(places);
  int64_t top = 0, movableTop = 0;
  for (auto [offset, buffer] : places) {
    if (offset < (buffer->fixed ? movableTop : top))
      return true;
    top = std::max(top, offset + buffer->size());
    if (!buffer->fixed)
      movableTop = top;
  }
  return false;
}

Placement improveOverlap(std::span<const SpaceProblem *const> spaces,
                         const Placement &start, const Schedule &schedule,
                         int64_t budget) {
  std::vector<unsigned> crowded;
  Placement hopeful = start;
  for (unsigned space = 0; space < spaces.size(); ++space)
    if (reusesBytes(*spaces[space], start[space])) {
      crowded.push_back(space);
      hopeful[space] = spreadOut(*spaces[space]);
    }
  auto searchFrom = [&](Placement placement, const Placement &legal) {
    for (unsigned space : crowded)
      placement[space] =
          SpaceSearch(*spaces[space], space, schedule, placement, budget)
              .run(legal[space]);
    return placement;
  };
  Placement found = searchFrom(hopeful, start);
  if (crowded.size() < 2)
    return found;

  // The hope may have misled. Going round again, from plans that all fit, can
  // only gain.
  auto cycles = [&](const Placement &placement) {
    return simulate(schedule, placement).cycles;
  };
  if (cycles(start) < cycles(found))
    found = start;
  return cycles(found) > cycles(hopeful) ? searchFrom(found, found) : found;
}

} // namespace tilewright::planning
