//===- SpacePlannerTest.cpp - Work in place, against brute force ----------===//

#include "tilewright/Planning/SpacePlanner.h"
#include "../Packing/TestProblems.h"

#include <gtest/gtest.h>

namespace tilewright::planning {
namespace {

using packing::Buffer;
using packing::test::Dice;

/// A chain of ops, each of which writes a new buffer from one or two old ones.
SpaceProblem randomChain(Dice &dice) {
  SpaceProblem problem;
  auto count = static_cast<size_t>(dice.roll(3, 6));
  std::vector<Buffer> &buffers = problem.exact.buffers;
  std::vector<std::vector<size_t>> operands(count);
  for (size_t i = 0; i < count; ++i) {
    auto tick = static_cast<int64_t>(2 * i);
    buffers.push_back(packing::test::live(tick, tick + 2, dice.roll(1, 3),
                                          dice.oneIn(4) ? 2 : 1));
    for (size_t j = i < 3 ? 0 : i - 3; j < i; ++j)
      if (dice.oneIn(2)) {
        operands[i].push_back(j);
        buffers[j].spans[0].end = tick + 1;
      }
  }
  if (dice.oneIn(3))
    buffers[dice.roll(0, std::ssize(buffers) - 1)].fixed = 2 * dice.roll(0, 1);
  for (size_t i = 0; i < count; ++i) {
    InPlaceOption option = {static_cast<int64_t>(2 * i), i, {}, operands[i]};
    for (size_t j : operands[i])
      if (buffers[j].spans[0].end == option.tick + 1 && !dice.oneIn(4))
        option.sources.push_back(j);
    if (!option.sources.empty())
      problem.inPlace.push_back(option);
  }
  problem.ticks = static_cast<int64_t>(2 * count);
  problem.exact.capacity = dice.roll(3, 8);
  return problem;
}

/// Whether the last of `offsets` is legal beside the others.
bool lastIsLegal(const SpaceProblem &problem, const Offsets &offsets) {
  size_t last = offsets.size() - 1;
  const Buffer &buffer = problem.exact.buffers[last];
  if (offsets[last] % buffer.alignment ||
      offsets[last] != buffer.fixed.value_or(offsets[last]))
    return false;
  for (size_t i = 0; i < last; ++i) {
    bool inPlace =
        offsets[i] == offsets[last] &&
        std::ranges::any_of(problem.inPlace, [&](const InPlaceOption &option) {
          return option.result == last && std::ranges::count(option.sources, i);
        });
    if (!inPlace && packing::test::collide(problem.exact.buffers[i], offsets[i],
                                           buffer, offsets[last]))
      return false;
  }
  return true;
}

bool fitsIn(const SpaceProblem &problem, int64_t capacity,
            Offsets chosen = {}) {
  if (chosen.size() == problem.exact.buffers.size())
    return true;
  int64_t size = problem.exact.buffers[chosen.size()].size();
  for (chosen.push_back(0); chosen.back() + size <= capacity; ++chosen.back())
    if (lastIsLegal(problem, chosen) && fitsIn(problem, capacity, chosen))
      return true;
  return false;
}

TEST(SpacePlanner, AgreesWithBruteForce) {
  int placed = 0, refused = 0;
  for (uint32_t seed = 0; seed < 1500; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    SpaceProblem problem = randomChain(dice);
    bool fits = fitsIn(problem, problem.exact.capacity);
    ++(fits ? placed : refused);
    for (Goal goal : {Goal::Speed, Goal::Size}) {
      SpacePlan plan = planSpace(problem, goal, packing::kDefaultBudget);
      ASSERT_EQ(plan.outcome, fits ? Outcome::Placed : Outcome::Impossible);
      if (!fits)
        continue;
      for (Offsets some = plan.offsets; !some.empty(); some.pop_back())
        ASSERT_TRUE(lastIsLegal(problem, some));
      ASSERT_LE(plan.peak, problem.exact.capacity);
      ASSERT_FALSE(fitsIn(problem, plan.lowerBound - 1));
      ASSERT_TRUE(goal == Goal::Speed || plan.peak == plan.lowerBound);
    }
  }
  EXPECT_GT(placed, 300);
  EXPECT_GT(refused, 300);
}

} // namespace
} // namespace tilewright::planning
