//===- CheckerTest.cpp - The checker on wrong answers ---------------------===//

#include "tilewright/Packing/Checker.h"
#include "TestProblems.h"

#include <gtest/gtest.h>

namespace tilewright::packing::test {
namespace {

std::optional<Violation::Kind> faultOf(const Problem &problem,
                                       const Offsets &offsets) {
  std::optional<Violation> violation = check(problem, offsets);
  return violation ? std::optional(violation->kind) : std::nullopt;
}

TEST(PackingChecker, NamesEachKindOfFault) {
  Problem problem{{live(0, 2, 4, 2), live(1, 3, 4, 1, 4)}, 12};
  EXPECT_EQ(faultOf(problem, {0, 4}), std::nullopt);
  EXPECT_EQ(faultOf(problem, {8, 4}), std::nullopt);
  EXPECT_EQ(faultOf(problem, {10, 4}), Violation::OutOfRange);
  EXPECT_EQ(faultOf(problem, {-4, 4}), Violation::OutOfRange);
  EXPECT_EQ(faultOf(problem, {0}), Violation::OutOfRange);
  EXPECT_EQ(faultOf(problem, {1, 4}), Violation::Misaligned);
  EXPECT_EQ(faultOf(problem, {0, 5}), Violation::Moved);
  EXPECT_EQ(faultOf(problem, {2, 4}), Violation::Overlap);
  EXPECT_EQ(faultOf(problem, {6, 4}), Violation::Overlap);
}

TEST(PackingChecker, AgreesWithComparingAllPairs) {
  int accepted = 0, rejected = 0;
  for (uint32_t seed = 0; seed < 5000; ++seed) {
    SCOPED_TRACE(seed);
    Problem problem = smallProblem(seed, {"", false, true, true, true});
    problem.capacity = 24;
    const std::vector<Buffer> &buffers = problem.buffers;
    Dice dice(~seed);
    Offsets offsets;
    for (const Buffer &buffer : buffers)
      offsets.push_back(buffer.fixed.value_or(dice.roll(0, 20)));
    auto clash = [&](size_t a, size_t b) {
      return !(buffers[a].fixed && buffers[b].fixed) &&
             collide(buffers[a], offsets[a], buffers[b], offsets[b]);
    };

    if (std::optional<Violation> violation = check(problem, offsets)) {
      ++rejected;
      ASSERT_NE(violation->buffer, violation->other);
      ASSERT_TRUE(clash(violation->buffer, violation->other));
      continue;
    }
    ++accepted;
    for (size_t a = 0; a < buffers.size(); ++a)
      for (size_t b = 0; b < a; ++b)
        ASSERT_FALSE(clash(a, b));
  }
  EXPECT_GT(accepted, 500);
  EXPECT_GT(rejected, 500);
}

} // namespace
} // namespace tilewright::packing::test
