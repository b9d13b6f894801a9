//===- SimulateTest.cpp - The timeline model, against sums done by hand ---===//

#include "tilewright/Timeline/Simulate.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace tilewright::timeline {
namespace {

using enum hw::Pipe;

/// Every buffer has 100 bytes, in one space.
class SimulateTest : public testing::Test {
protected:
  Use reads(unsigned buffer) {
    return {schedule.intern({0, buffer, 0, 100}), false};
  }
  Use writes(unsigned buffer) { return {reads(buffer).bytes, true}; }
  void op(hw::Pipe pipe, int64_t cycles, const std::vector<Use> &uses = {}) {
    schedule.addOp(pipe, cycles, uses);
  }
  void loadAndCompute(unsigned buffer) {
    op(MTE2, 10, {writes(buffer)});
    op(V, 30, {reads(buffer)});
  }
  Timing at(const std::vector<int64_t> &addresses) {
    return simulate(schedule, {addresses});
  }

  Schedule schedule;
};

TEST_F(SimulateTest, NothingTakesNoTime) { EXPECT_EQ(at({}).cycles, 0); }

TEST_F(SimulateTest, PipesRunTogetherAndEachInOrder) {
  op(MTE2, 10);
  op(V, 25);
  op(MTE2, 20);
  EXPECT_EQ(at({}).cycles, 30);
}

TEST_F(SimulateTest, ReadsWaitForWritesButNotForReads) {
  op(MTE2, 10, {writes(0)});
  op(V, 30, {reads(0)});
  op(MTE3, 7, {reads(0)});
  EXPECT_EQ(at({0}).cycles, 40);
  EXPECT_TRUE(at({0}).stalls.empty());
}

TEST_F(SimulateTest, WritesWaitForTheSlowestRead) {
  op(V, 30, {reads(0)});
  op(MTE3, 7, {reads(0)});
  op(MTE2, 10, {writes(0)});
  EXPECT_EQ(at({0}).cycles, 40);
}

TEST_F(SimulateTest, WritesWaitForWrites) {
  op(V, 30, {writes(0)});
  op(MTE2, 10, {writes(1)});
  EXPECT_EQ(at({0, 99}).cycles, 40);
  EXPECT_EQ(at({0, 100}).cycles, 30);
}

TEST_F(SimulateTest, SpacesShareNoBytes) {
  op(V, 30, {writes(0)});
  op(MTE2, 10, {{schedule.intern({1, std::nullopt, 0, 100}), true}});
  EXPECT_EQ(at({0}).cycles, 30);
}

TEST_F(SimulateTest, ScalarOpsAndBarriersHoldUpEveryPipe) {
  op(MTE2, 10, {writes(0)});
  op(S, 1, {reads(0)});
  op(V, 30);
  op(All, 1);
  op(MTE3, 7);
  EXPECT_EQ(at({0}).cycles, 10 + 1 + 30 + 1 + 7);
}

TEST_F(SimulateTest, ReuseIsBlamedForTheIdleTime) {
  loadAndCompute(0);
  loadAndCompute(1);
  EXPECT_EQ(at({0, 100}).cycles, 70);
  Timing shared = at({0, 0});
  EXPECT_EQ(shared.cycles, 80);
  ASSERT_EQ(shared.stalls.size(), 1U);
  EXPECT_EQ(shared.stalls[0].first, 0U);
  EXPECT_EQ(shared.stalls[0].second, 1U);
  EXPECT_EQ(shared.stalls[0].cycles, 30);
}

TEST_F(SimulateTest, DoubleBufferingHidesAllLoadsButOne) {
  schedule.addLoop(1001, 0, [&](int64_t i) { loadAndCompute(i % 2); });
  EXPECT_EQ(at({0, 100}).cycles, 10 + (1001 * 30));
  EXPECT_EQ(at({0, 0}).cycles, 1001 * 40);
  EXPECT_EQ(at({0, 0}).stalls.at(0).cycles, 1000 * 30);
}

TEST_F(SimulateTest, CatchingUpIsNotTakenForThePace) {
  // The loads run ahead of the busy vector pipe until their buffers run out.
  op(V, 5000);
  schedule.addLoop(100, 0, [&](int64_t i) { loadAndCompute(i % 4); });
  EXPECT_EQ(at({0, 100, 200, 300}).cycles, 5000 + (100 * 30));
}

TEST_F(SimulateTest, ShortLoopsAreExact) {
  schedule.addLoop(0, 0, [&](int64_t) { op(V, 1000); });
  schedule.addLoop(3, 0, [&](int64_t i) { op(V, 1 + i); });
  EXPECT_EQ(at({}).cycles, 6);
}

TEST_F(SimulateTest, NestedLoopsMultiply) {
  schedule.addLoop(50, 1, [&](int64_t) {
    schedule.addLoop(100, 0, [&](int64_t) { loadAndCompute(0); });
    op(MTE3, 7, {reads(0), writes(0)});
  });
  EXPECT_EQ(at({0}).cycles, 50 * ((100 * 40) + 7));
}

TEST_F(SimulateTest, DeepNestsStaySmallAndDoNotOverflow) {
  std::function<void(unsigned)> nest = [&](unsigned depth) {
    if (depth == 0)
      op(V, 1);
    else
      schedule.addLoop(9e18, depth - 1, [&](int64_t) { nest(depth - 1); });
  };
  nest(64);
  EXPECT_EQ(std::ranges::count(schedule.events(), Event::Op, &Event::kind), 48);
  EXPECT_GE(at({}).cycles, static_cast<int64_t>(kForever));
}

TEST(RatesTest, MatchTheTable) {
  // 8192 bytes at 100.9 GiB/s are 139.9 cycles of 1.85 GHz.
  EXPECT_EQ(hw::transferCycles(MTE2, hw::Space::Vec, 8192), 140);
  EXPECT_EQ(hw::transferCycles(MTE3, std::nullopt, 8192), 75);
  EXPECT_EQ(hw::vectorCycles(hw::VectorWork::General, 8192), 24 + (2 * 32));
  EXPECT_EQ(hw::matmulCycles(32, 64, 48, 2), 6 + (2 * 4 * 3));
  EXPECT_EQ(hw::matmulCycles(32, 64, 48, 4), 6 + (2 * 2 * 8 * 3));
}

} // namespace
} // namespace tilewright::timeline
