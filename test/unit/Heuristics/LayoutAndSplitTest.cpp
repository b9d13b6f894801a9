//===- LayoutAndSplitTest.cpp - Layouts and splits, over many shapes ------===//

#include "tilewright/Heuristics/Layout.h"
#include "tilewright/Heuristics/Split.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

namespace tilewright::tile {
namespace {

constexpr int64_t kKiB = 1024;

const hw::MmaInstruction &mma() {
  return *hw::findMma(hw::MmaInstruction::Warp, "f16");
}

size_t elementsHeld(const Spreads &layout, int64_t rows, int64_t cols,
                    int64_t threads) {
  auto [down, across] = layout;
  std::set<std::pair<int64_t, int64_t>> held;
  for (int64_t thread = 0; thread < threads; ++thread)
    for (int64_t i = 0; i < down.count; ++i)
      for (int64_t j = 0; j < across.count; ++j)
        if (down.position(thread, i) < rows &&
            across.position(thread, j) < cols)
          held.emplace(down.position(thread, i), across.position(thread, j));
  return held.size();
}

TEST(Layout, SomeThreadHoldsEachElement) {
  for (int64_t threads : {128, 256, 512})
    for (int64_t rows : {1, 7, 16, 48, 67})
      for (int64_t cols : {1, 8, 31, 64, 200}) {
        for (int64_t bits : {8, 16, 32})
          ASSERT_EQ(elementsHeld(blockedLayout(rows, cols, bits, threads), rows,
                                 cols, threads),
                    rows * cols);
        ASSERT_EQ(elementsHeld(accumulatorLayout(mma(), rows, cols, threads),
                               rows, cols, threads),
                  rows * cols);
      }
}

TEST(Layout, ThreeWarpGroupsShareATile) {
  for (int64_t cols : {64, 112, 192})
    for (int64_t bits : {8, 16}) {
      Spreads layout = blockedLayout(192, cols, bits, 384);
      EXPECT_EQ(elementsHeld(layout, 192, cols, 384), 192 * cols);
      EXPECT_LT(layout.first.count * layout.second.count, cols);
    }
}

TEST(Layout, TheSumsOfAnyWgmmaCanBeTraded) {
  for (int64_t cols = 16; cols <= 256; cols += 16) {
    auto [down, across] = warpGroupLayout(128, cols);
    EXPECT_TRUE(tradesPairs(down, across));
  }
}

TEST(Layout, TheHeadersExampleHolds) {
  auto [down, across] = blockedLayout(8, 64, 32, 128);
  EXPECT_EQ(down.position(37, 0), 2);
  EXPECT_EQ(across.position(37, 0), 20);
  EXPECT_EQ(down.count * across.count, 4);
}

TEST(Layout, WarpGroupsHoldWhatWgmmaGives) {
  for (int64_t rows : {64, 128, 256})
    for (int64_t cols : {64, 128, 256}) {
      auto [down, across] = warpGroupLayout(rows, cols);
      ASSERT_EQ(down.count, 2);
      ASSERT_EQ(across.count, cols / 4);
      for (int64_t thread = 0; thread < 2 * rows; ++thread) {
        for (int64_t i = 0; i < down.count; ++i)
          ASSERT_EQ(down.position(thread, i),
                    thread / 32 * 16 + thread % 32 / 4 + 8 * i);
        for (int64_t j = 0; j < across.count; ++j)
          ASSERT_EQ(across.position(thread, j),
                    j / 2 * 8 + thread % 4 * 2 + j % 2);
      }
    }
}

TEST(Layout, WarpGroupsNeedWholeGroupsAndLines) {
  EXPECT_TRUE(suitsWarpGroups(64, 64, 64, 16, true, false));
  EXPECT_TRUE(suitsWarpGroups(128, 256, 128, 16, true, false));
  EXPECT_TRUE(suitsWarpGroups(256, 128, 64, 16, true, false));
  for (int64_t rows : {16, 96, 320, 512})
    EXPECT_FALSE(suitsWarpGroups(rows, 64, 64, 16, true, false));
  EXPECT_FALSE(suitsWarpGroups(64, 64, 64, 32, true, false));
  EXPECT_FALSE(suitsWarpGroups(64, 64, 32, 16, true, false));
  EXPECT_FALSE(suitsWarpGroups(64, 100, 64, 16, true, false));
  EXPECT_FALSE(suitsWarpGroups(192, 256, 64, 16, true, false));
  EXPECT_TRUE(suitsWarpGroups(192, 96, 64, 16, false, false));
  EXPECT_TRUE(suitsWarpGroups(64, 64, 32, 32, true, true));
  EXPECT_FALSE(suitsWarpGroups(256, 256, 64, 16, true, false));
}

TEST(Layout, ResizingAddsOrDropsRegisters) {
  auto [down, across] = accumulatorLayout(mma(), 16, 64, 32);
  EXPECT_EQ(resized(down, 8), (Spread{1, 1, 8, down.lanes, down.warps}));
  EXPECT_EQ(resized(across, 64), across);
  EXPECT_EQ(resized(across, 128), accumulatorLayout(mma(), 16, 128, 32).second);
  // Columns come in pairs.
  EXPECT_EQ(resized(across, 7), std::nullopt);
  // A warp's third register would hold the rows of the next warp.
  EXPECT_EQ(resized(warpGroupLayout(64, 64).first, 128), std::nullopt);
}

TEST(Layout, AResizedSpreadHoldsEachElement) {
  int resizable = 0;
  for (int64_t cols : {8, 64, 200})
    for (Spreads layout : {blockedLayout(16, cols, 32, 128),
                           accumulatorLayout(mma(), 16, cols, 128)})
      for (int64_t extent : {2, 8, 24, 64, 100, 256})
        if (std::optional<Spread> across = resized(layout.second, extent)) {
          ++resizable;
          ASSERT_EQ(elementsHeld({layout.first, *across}, 16, extent, 128),
                    16 * extent);
        }
  EXPECT_GT(resizable, 18);
}

TEST(Split, StopsAtFourBlocksForEachMultiprocessor) {
  SplitOption free = {64, 1000, 0};
  EXPECT_EQ(chooseParts(free, 2, {132}), 64);
  EXPECT_EQ(chooseParts(free, 128, {132}), 4);
  EXPECT_EQ(chooseParts(free, 265, {132}), 1);
  EXPECT_EQ(chooseParts(free, 1e19, {132}), 1);
}

TEST(Split, RepeatsMuchOnlyOnAnIdleChip) {
  SplitOption half = {8, 1000, 1000};
  EXPECT_EQ(chooseParts(half, 8, {132}), 4);
  EXPECT_EQ(chooseParts(half, 100, {132}), 1);
}

TEST(Split, EachPartRepaysItsFixedCost) {
  SplitOption sum = {
      .mostParts = 1000, .dividedBytes = 700 * kKiB, .leastBytes = 100 * kKiB};
  EXPECT_EQ(chooseParts(sum, 1, {132}), 4);
  sum.takesAnyCount = true;
  EXPECT_EQ(chooseParts(sum, 1, {132}), 7);
  EXPECT_EQ(chooseParts(sum, 40, {132, 1}), 3);
}

/// Sixteen rows times 8192 by 256, in 16 bits.
Streaming projection() {
  constexpr double kLeft = 16 * 8192 * 2, kRight = 8192 * 256 * 2;
  return {{{4, kRight, kLeft}},
          {16, kLeft + kRight, 0, 16 * 256 * 4},
          2.0 * 16 * 8192 * 256};
}

TEST(Split, RankedSplitsAreFewDistinctAndAllowed) {
  Streaming kernel = projection();
  kernel.cuts.push_back({2, 1e6, 3e6});
  for (bool isUneven : {false, true})
    for (int64_t blocks = 1; blocks < 600; ++blocks) {
      kernel.isUneven = isUneven;
      std::vector<Split> ranked = rankSplits(kernel, blocks, 132);
      ASSERT_FALSE(ranked.empty());
      ASSERT_LE(ranked.size(), 8U);
      for (Split split : ranked) {
        ASSERT_EQ(std::ranges::count(ranked, split), 1);
        ASSERT_TRUE(split.cut == 0 || split.cutParts > 1);
        ASSERT_EQ(kernel.cuts.at(split.cut).mostParts % split.cutParts, 0);
        ASSERT_LE(split.loopParts, kernel.loop.mostParts);
        ASSERT_LE(blocks * split.cutParts * split.loopParts,
                  std::max(blocks, kBlocksEach * 132));
      }
    }
}

TEST(Split, FewBlocksAreDivided) {
  for (int64_t blocks : {2, 4, 16}) {
    Split best = rankSplits(projection(), blocks, 132)[0];
    EXPECT_GE(blocks * best.cutParts * best.loopParts, 32);
  }
}

TEST(Split, AFullChipIsLeftAlone) {
  EXPECT_EQ(rankSplits(projection(), 132, 132)[0], Split());
  EXPECT_EQ(rankSplits(projection(), INT32_MAX, 132), std::vector{Split()});
}

TEST(Split, UnevenBlocksAreDividedThoughTheyFillTheChip) {
  Streaming kernel = projection();
  kernel.flops *= 100;
  EXPECT_EQ(rankSplits(kernel, 132, 132)[0], Split());
  kernel.isUneven = true;
  Split best = rankSplits(kernel, 132, 132)[0];
  EXPECT_GT(best.cutParts * best.loopParts, 1);
}

bool any(int64_t) { return true; }

TEST(Step, OperandsShrinkUntilThreeStepsFit) {
  StepOption option = {512, true, 64, 512 * kKiB};
  EXPECT_EQ(chooseStep(option, 384 * kKiB, any), 128);
  EXPECT_EQ(chooseStep(option, 384 * kKiB - 1, any), 64);
  // Accesses stay wide, whatever the memory.
  EXPECT_EQ(chooseStep(option, 1024, any), 64);
}

TEST(Step, SmallOperandsGrow) {
  EXPECT_EQ(chooseStep({16, true, 64, 2048}, 227 * kKiB, any), 128);
}

TEST(Step, TilesInRegistersReachOneSizeFromEitherSide) {
  for (int64_t extent : {32, 1024, 8192})
    EXPECT_EQ(chooseStep({extent, false, 32, 32 * extent, 8 * extent}, 0, any),
              1024);
}

TEST(Step, OnlyAllowedExtentsAreChosen) {
  auto divides = [](int64_t extent) { return 768 % extent == 0; };
  auto none = [](int64_t) { return false; };
  EXPECT_EQ(chooseStep({64, false, 32, 2048, 512}, 0, divides), 256);
  EXPECT_EQ(chooseStep({512, true, 64, 512 * kKiB}, 1024, none), 512);
}

} // namespace
} // namespace tilewright::tile
