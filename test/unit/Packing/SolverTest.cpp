//===- SolverTest.cpp - The solvers against known answers -----------------===//

#include "tilewright/Packing/Solver.h"
#include "../../../lib/Packing/Search.h"
#include "TestProblems.h"
#include "tilewright/Packing/Checker.h"

#include <gtest/gtest.h>
#include <limits>

namespace tilewright::packing::test {
namespace {

constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();

/// The bounds and heuristics settle most small problems, and would hide faults
/// in the search.
bool fitsBySearchAlone(const Problem &problem) {
  Offsets offsets;
  for (const Buffer &buffer : problem.buffers)
    offsets.push_back(buffer.fixed.value_or(0));
  if (peakOf(problem, offsets) > problem.capacity)
    return false;
  for (const Sections &part : splitIntoParts(problem)) {
    Model model(part);
    Placement placement{Offsets(model.nodes.size())};
    if (search(model, problem.capacity, kUnlimited, {}, 1, placement).outcome !=
        Outcome::Placed)
      return false;
    for (size_t i = 0; i < model.nodes.size(); ++i)
      offsets[part.items[i].buffer] = placement.offsets[i];
  }
  EXPECT_FALSE(check(problem, offsets));
  return true;
}

class PackingProperty : public testing::TestWithParam<Features> {};

TEST_P(PackingProperty, AgreesWithBruteForce) {
  for (uint32_t seed = 0; seed < 1500; ++seed) {
    SCOPED_TRACE(seed);
    Problem problem = smallProblem(seed, GetParam());
    problem.capacity = kUnlimited;
    Solution lowest = minimize(problem);
    ASSERT_EQ(lowest.lowerBound, lowest.peak);
    ASSERT_LE(lowerBound(problem), lowest.peak);

    problem.capacity = lowest.peak;
    ASSERT_FALSE(check(problem, lowest.offsets));
    Solution exact = fit(problem);
    ASSERT_EQ(exact.outcome, Outcome::Placed);
    ASSERT_FALSE(check(problem, exact.offsets));
    ASSERT_TRUE(fitsBySearchAlone(problem));

    --problem.capacity;
    ASSERT_EQ(fit(problem).outcome, Outcome::Impossible);
    ASSERT_FALSE(fitsBySearchAlone(problem));
    // Brute force is slow to confirm the obvious.
    if (highestPressure(problem).bytes <= problem.capacity || seed < 10)
      ASSERT_FALSE(fitsByBruteForce(problem));
  }
}

TEST_P(PackingProperty, FindsPlantedPlacements) {
  int searched = 0;
  for (uint32_t seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    Problem problem = plantedProblem(seed, 40, GetParam());
    Solution solution = fit(problem);
    ASSERT_EQ(solution.outcome, Outcome::Placed);
    ASSERT_FALSE(check(problem, solution.offsets));
    searched += solution.steps > 0;
  }
  EXPECT_GT(searched, 50);
}

INSTANTIATE_TEST_SUITE_P(
    , PackingProperty,
    testing::Values(Features{.name = "Plain"},
                    Features{.name = "Aligned", .alignment = true},
                    Features{.name = "Fixed", .fixed = true},
                    Features{.name = "Gaps", .gaps = true},
                    Features{.name = "VaryingSizes", .varyingSizes = true},
                    Features{"Everything", true, true, true, true}),
    [](const auto &info) { return info.param.name; });

/// Takes some thousands of steps. It runs backwards in time, since a sweep
/// would find how it was made.
Problem hardProblem() {
  Problem problem = plantedProblem(1, 150, {"Plain"});
  for (Buffer &buffer : problem.buffers)
    for (Span &span : buffer.spans)
      span = {1'000'000 - span.end, 1'000'000 - span.begin, span.size};
  return problem;
}

TEST(PackingSolver, FindsWhatAnAllocatorDidInFewSteps) {
  Problem problem = plantedProblem(1, 600, {"Plain"});
  Solution solution = fit(problem, 100'000);
  EXPECT_EQ(solution.outcome, Outcome::Placed);
  EXPECT_FALSE(check(problem, solution.offsets));
}

TEST(PackingSolver, PlacesNothing) {
  Solution solution = minimize({});
  EXPECT_EQ(solution.outcome, Outcome::Placed);
  EXPECT_EQ(solution.peak, 0);
}

TEST(PackingSolver, ColoursAnOddCycle) {
  // Each buffer meets the next, and the last meets the first.
  Problem problem{{live(0, 2, 1),
                   live(1, 3, 1),
                   live(2, 4, 1),
                   live(3, 5, 1),
                   {{{0, 1, 1}, {4, 5, 1}}, 1, std::nullopt}},
                  2};
  EXPECT_EQ(lowerBound(problem), 2);
  EXPECT_EQ(fit(problem, 0).outcome, Outcome::BudgetSpent);
  Solution solution = fit(problem);
  EXPECT_EQ(solution.outcome, Outcome::Impossible);
  EXPECT_EQ(solution.lowerBound, 3);
}

TEST(PackingSolver, PutsTheMostPaddedBufferOnTop) {
  Problem problem{{live(0, 9, 100, 512), live(0, 9, 500, 512),
                   live(0, 4, 1024, 32), live(4, 9, 512, 512)},
                  kUnlimited};
  // The unaligned 1024 bytes can start at 512, and no earlier.
  Solution solution = minimize(problem);
  EXPECT_EQ(solution.peak, 512 + 1024 + 100);
  EXPECT_EQ(lowerBound(problem), solution.peak);
}

TEST(PackingSolver, StacksManyBuffersThatLeaveUselessHoles) {
  // More holes than first fit has the patience to look at.
  Problem problem{std::vector(3000, live(0, 1, 33, 64)), 2999 * 64 + 33};
  Solution solution = fit(problem, 0);
  EXPECT_EQ(solution.outcome, Outcome::Placed);
  EXPECT_FALSE(check(problem, solution.offsets));
}

TEST(PackingSolver, CountsSharedFixedBytesOnce) {
  Problem problem{{live(0, 5, 8, 1, 0), live(2, 5, 8, 1, 4), live(3, 4, 2)},
                  14};
  Pressure pressure = highestPressure(problem);
  EXPECT_EQ(pressure.bytes, 14);
  EXPECT_EQ(pressure.time, 3);
  EXPECT_EQ(fit(problem).offsets, (Offsets{0, 4, 12}));
}

TEST(PackingSolver, KeepsTheBestPlanWhenTheBudgetIsSpent) {
  for (int64_t budget : {0, 1, 300}) {
    Problem problem = hardProblem();
    Solution solution = fit(problem, budget);
    EXPECT_EQ(solution.outcome, Outcome::BudgetSpent);
    EXPECT_EQ(solution.steps, budget);
    EXPECT_GT(solution.peak, problem.capacity);
    problem.capacity = solution.peak;
    EXPECT_FALSE(check(problem, solution.offsets));
  }
}

TEST(PackingSolver, StopsWhenInterrupted) {
  int polls = 0;
  Solution solution =
      fit(hardProblem(), kUnlimited, [&] { return ++polls > 1; });
  EXPECT_EQ(solution.outcome, Outcome::BudgetSpent);
  EXPECT_GT(solution.steps, 0);
}

TEST(PackingSolver, RepeatsItself) {
  Solution first = fit(hardProblem()), second = fit(hardProblem());
  EXPECT_EQ(first.outcome, Outcome::Placed);
  EXPECT_EQ(first.offsets, second.offsets);
  EXPECT_EQ(first.steps, second.steps);
}

TEST(PackingSolver, TakesTheLargestSizes) {
  Problem problem = plantedProblem(1, 40, {"Plain"});
  int64_t scale = kMaxBytes / 16;
  for (Buffer &buffer : problem.buffers) {
    buffer.spans.front().size *= scale;
    buffer.alignment = scale;
  }
  problem.capacity = kUnlimited;
  EXPECT_EQ(minimize(problem).peak, 64 * scale);
}

TEST(PackingSolver, SearchesALongChain) {
  // A hard stretch, tied to a tail that is deeper than recursion could go.
  Problem problem = hardProblem();
  int64_t time = 1'000'000;
  problem.buffers.push_back(live(0, time + 2, 1));
  ++problem.capacity;
  for (int i = 0; i < 50'000; ++i, ++time)
    problem.buffers.push_back(live(time, time + 2, 1 + i % 7));
  Solution solution = fit(problem);
  EXPECT_GT(solution.steps, 0);
  EXPECT_EQ(solution.outcome, Outcome::Placed);
  EXPECT_FALSE(check(problem, solution.offsets));
}

} // namespace
} // namespace tilewright::packing::test
