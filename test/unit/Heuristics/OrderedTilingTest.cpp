//===- OrderedTilingTest.cpp - Tiles for scans, sorts and bucket sums -----===//

#include "tilewright/Heuristics/OrderedTiling.h"
#include "Dice.h"

#include <gtest/gtest.h>

#include <bit>

namespace tilewright::graph {
namespace {

void expectWholeThreads(const Tiling &t) {
  EXPECT_TRUE(std::has_single_bit<uint64_t>(t.grid.threads()));
  EXPECT_GE(t.grid.threads(), hw::kWarpSize);
  EXPECT_LE(t.grid.threads(), hw::kBlockThreads);
  EXPECT_EQ(t.cols % (t.grid.across * t.grid.run), 0);
  EXPECT_LE(t.rows * t.cols, 64 * t.grid.threads());
}

LineProblem scanOf(int64_t lines, int64_t length) {
  return {.length = length,
          .lines = lines,
          .totals = {8 * static_cast<double>(lines * length)}};
}

TEST(OrderedTiling, EveryLoneScanAndShortSortHasATiling) {
  Dice dice;
  for (int n = 0; n < 20000; ++n) {
    LineProblem p = {dice.among(kExtents), dice.among(kExtents),
                     dice.oneIn(3) ? dice.among(kExtents) : 1};
    p.alignment = dice.alignment(dice.power(3));
    p.totals.bytes = 8 * static_cast<double>(p.length) *
                     static_cast<double>(p.lines) *
                     static_cast<double>(p.others);
    if (p.length <= kLongestSort && dice.oneIn(3)) {
      p.keyBits = 32 * dice.power(1);
      p.kept = std::min(p.length, dice.among(kExtents));
      p.needsWholeLines = true;
    } else {
      p.runsDown = dice.oneIn(2);
      p.isBounded = !dice.oneIn(8);
    }
    SCOPED_TRACE(n);
    ASSERT_TRUE(chooseTiling(p, kCPU));
    std::optional<Tiling> t = chooseTiling(p, kH100);
    ASSERT_TRUE(t);
    expectWholeThreads(*t);
    EXPECT_EQ(t->rows % t->grid.down, 0);
    int64_t along = p.runsDown ? t->rows : t->cols;
    EXPECT_LE(t->parts, along);
    EXPECT_TRUE(!t->isPersistent || (p.isBounded && along >= p.length));
  }
}

TEST(OrderedTiling, OnlyFewLongLinesAreCut) {
  EXPECT_GT(chooseTiling(scanOf(4, 128256), kH100)->parts, 16);
  EXPECT_EQ(chooseTiling(scanOf(4000, 128256), kH100)->parts, 1);
  EXPECT_TRUE(chooseTiling(scanOf(4, 4096), kH100)->isPersistent);
  LineProblem chained = scanOf(4, 128256);
  chained.maySplit = false;
  EXPECT_FALSE(chooseTiling(chained, kH100));
}

TEST(OrderedTiling, EveryBucketSumHasATiling) {
  Dice dice;
  for (int n = 0; n < 20000; ++n) {
    BucketProblem p = {dice.among(kExtents), dice.among(kExtents),
                       dice.among(kExtents), dice.among(kExtents),
                       dice.alignment(dice.power(3))};
    SCOPED_TRACE(n);
    BucketTiling t = chooseTiling(p, kH100);
    expectWholeThreads(t.usual);
    EXPECT_TRUE(t.threshold || p.terms <= 256);
    if (t.threshold)
      expectWholeThreads(t.tall);
  }
}

} // namespace
} // namespace tilewright::graph
