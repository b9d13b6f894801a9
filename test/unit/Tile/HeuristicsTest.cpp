//===- HeuristicsTest.cpp - Layouts and splits, over many shapes ----------===//

#include "tilewright/Dialect/Tile/Layout.h"
#include "tilewright/Dialect/Tile/Split.h"

#include <gtest/gtest.h>

#include <set>

namespace tilewright::tile {
namespace {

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
        for (int64_t bytes : {1, 2, 4})
          ASSERT_EQ(elementsHeld(blockedLayout(rows, cols, bytes, threads),
                                 rows, cols, threads),
                    rows * cols);
        ASSERT_EQ(elementsHeld(accumulatorLayout(rows, cols, threads), rows,
                               cols, threads),
                  rows * cols);
      }
}

TEST(Split, StopsAtFourBlocksForEachMultiprocessor) {
  SplitOption free = {64, 1000, 0};
  EXPECT_EQ(chooseParts(free, 2, 132), 64);
  EXPECT_EQ(chooseParts(free, 128, 132), 4);
  EXPECT_EQ(chooseParts(free, 265, 132), 1);
  EXPECT_EQ(chooseParts(free, INT64_MAX, 132), 1);
}

TEST(Split, RepeatsMuchOnlyOnAnIdleChip) {
  SplitOption half = {8, 1000, 1000};
  EXPECT_EQ(chooseParts(half, 8, 132), 4);
  EXPECT_EQ(chooseParts(half, 100, 132), 1);
}

} // namespace
} // namespace tilewright::tile
