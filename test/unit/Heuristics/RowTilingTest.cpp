//===- RowTilingTest.cpp - The row tiler, over many extents ---------------===//

#include "Dice.h"
#include "tilewright/Heuristics/Timings.h"

#include <gtest/gtest.h>

#include <bit>
#include <set>

namespace tilewright::graph {
namespace {

Problem randomProblem(Dice &dice) {
  Problem p = {dice.among(kExtents), dice.among(kExtents), dice.oneIn(2),
               dice.oneIn(2)};
  bool reduces = p.reducesRows || p.reducesCols;
  p.otherKept = dice.oneIn(3) ? dice.among(kExtents) : 1;
  p.otherReduced = p.reducesRows && dice.oneIn(4) ? dice.among(kExtents) : 1;
  p.isBounded = p.otherReduced == 1 && !dice.oneIn(8);
  p.alignment = dice.alignment(dice.power(3));
  p.eachElement = {double(dice.power(8)), dice.power(3),
                   p.alignment.elementBits / 8 * dice.power(4), dice.power(3)};
  p.eachCol = dice.oneIn(2) ? Effort{1, 1, 2, 0} : Effort();
  p.bytes = double(p.rows) * double(p.cols) * double(p.eachElement.bytes());
  p.gathersRows = dice.oneIn(8);
  p.transposed = std::min(p.rows, p.cols) >= 16 && dice.oneIn(3);
  p.transposedBytes = p.transposed * dice.power(5);
  p.strided = dice.oneIn(8);
  p.reductions = reduces ? dice.power(3) : 0;
  p.levels = reduces;
  p.revisits = reduces && dice.oneIn(2);
  for (int64_t n = p.revisits ? dice.power(2) : 0; n > 0; --n)
    p.buffers.push_back({!dice.oneIn(3), !dice.oneIn(3), 8 * dice.power(3)});
  p.crossReductions =
      p.reducesCols && !p.reducesRows && dice.oneIn(4) ? dice.power(2) : 0;
  p.maySplit = p.crossReductions || !dice.oneIn(4);
  return p;
}

std::optional<Tiling> best(const Problem &p, const Machine &machine) {
  std::vector<Tiling> ranked = rankTilings(p, machine);
  return ranked.empty() ? std::nullopt : std::optional(ranked[0]);
}

bool isPower(int64_t n) { return std::has_single_bit(uint64_t(n)); }

void expectSound(const Problem &p, const Tiling &t) {
  EXPECT_GE(std::min({t.rows, t.cols, t.parts, t.phases}), 1);
  EXPECT_LE(t.rows * t.cols, 1 << 20);
  EXPECT_TRUE(t.peels || t.phases == 1);
  EXPECT_TRUE(t.parts == 1 || p.crossReductions ||
              (p.maySplit && !p.revisits && (p.reducesRows || p.reducesCols)));
  if (t.isPersistent) {
    EXPECT_TRUE(p.isBounded);
    EXPECT_TRUE(!p.reducesRows || (t.rows >= p.rows && t.phases == 1));
    EXPECT_TRUE(!p.reducesCols ||
                t.cols >= p.cols + (t.peels ? t.grid.run - 1 : 0));
  }
  if (p.crossReductions)
    EXPECT_TRUE(t.isPersistent && t.parts > 1);
  // The rows that one block folds together start alike.
  if (p.crossReductions || (p.reducesRows && !p.reducesCols))
    EXPECT_EQ(t.parts % t.phases, 0);
  if (t.peels && p.rows > 1)
    EXPECT_EQ(t.phases * p.alignment.pitch % t.grid.run, 0);
}

void expectSoundOnGPU(const Problem &p, const Tiling &t,
                      const Machine &machine) {
  auto [down, across, run] = t.grid;
  int64_t threads = down * across / t.span;
  EXPECT_TRUE(isPower(down) && isPower(across) && isPower(run));
  EXPECT_TRUE(hw::kWarpSize <= threads && threads <= hw::kBlockThreads);
  EXPECT_LE(t.span, hw::featuresOf(*machine.gpu).clusterBlocks);
  EXPECT_LE(t.residents * threads, hw::kResidentThreads);
  EXPECT_EQ(t.rows % down + t.cols % (across * run), 0);
  EXPECT_TRUE(t.microseconds > 0 && std::isfinite(t.microseconds));
  int64_t bytes = 0;
  for (const PersistentBuffer &buffer : p.buffers)
    bytes += elementsOf(buffer, t) * buffer.elementBits / 8;
  EXPECT_TRUE(!t.isPersistent || bytes / 4 <= t.span * hw::kRegisters);
}

TEST(Tiling, EveryProblemGetsSoundOnes) {
  Dice dice;
  for (int trial = 0; trial < 500 && !HasFailure(); ++trial) {
    Problem p = randomProblem(dice);
    SCOPED_TRACE(describe(p));
    for (const Machine &machine : {kH100, kCPU, Machine{hw::Arch::SM80, 1}}) {
      std::vector<Tiling> ranked = rankTilings(p, machine);
      ASSERT_TRUE(!ranked.empty() || p.crossReductions);
      for (const Tiling &t : ranked) {
        expectSound(p, t);
        if (machine.gpu)
          expectSoundOnGPU(p, t, machine);
      }
    }
  }
}

/// Of 16-bit floats, which it keeps as f32.
Problem softmax(int64_t rows, int64_t cols) {
  return {.rows = rows,
          .cols = cols,
          .reducesCols = true,
          .alignment = {16},
          .bytes = 4.0 * double(rows * cols),
          .eachElement = {10, 2, 2, 2},
          .again = {8, 2, 4, 0},
          .reductions = 2,
          .levels = 2,
          .passes = 3,
          .revisits = true,
          .buffers = {{true, true, 32}}};
}

TEST(Tiling, ALongRowIsReadOnceByACluster) {
  Tiling t = *best(softmax(4096, 128256), kH100);
  EXPECT_TRUE(t.isPersistent);
  EXPECT_GT(t.span, 1);
  EXPECT_FALSE(best(softmax(4096, 128256), {hw::Arch::SM80})->isPersistent);
  EXPECT_FALSE(best(softmax(4096, 1000003), kH100)->isPersistent);
}

TEST(Tiling, AFewLongRowsAreSpreadOverClusters) {
  EXPECT_EQ(best(softmax(2, 128256), kH100)->span, hw::kClusterBlocks);
  EXPECT_EQ(best(softmax(8192, 1024), kH100)->span, 1);
}

TEST(Tiling, UnalignedRowsMayKeepWideAccesses) {
  Problem p = softmax(10001, 4098);
  p.alignment = {16, 2, 2, true};
  EXPECT_TRUE(llvm::any_of(rankTilings(p, kH100), [](const Tiling &t) {
    return t.peels && t.grid.run == 8 && t.phases == 4;
  }));
}

TEST(Tiling, AThreadStoresNoMoreThanOneWordOfARun) {
  Problem p = {1 << 21, 16};
  p.alignment = {32, 16, 16, true};
  p.eachElement = {26, 2, 1, 4};
  p.bytes = 5.0 * (1 << 25);
  for (const Tiling &t : rankTilings(p, kH100))
    EXPECT_LE(t.grid.run, 4);
}

TEST(Tiling, PeelingDoesNotAlignRowsThatAreGathered) {
  Problem p = {55486, 700};
  p.alignment = {16, 4, 4, true};
  p.eachElement = {2.4, 2, 2, 2};
  p.eachRow = {3, 1, 8, 0};
  p.bytes = 4.0 * 55486 * 700;
  p.gathersRows = true;
  p.shiftedLoads = 1;
  Tiling t = *best(p, kH100);
  EXPECT_TRUE(!t.peels || t.rows == 1);
}

TEST(Tiling, OnlyAlignedRunsShareInstructions) {
  auto bestWith = [](int64_t start, double own, double shared,
                     bool mayPeel = false) {
    Problem p = {4096, 4096};
    p.alignment = {16, start, start, mayPeel};
    p.eachElement = {own, 2, 2, 2, shared};
    p.bytes = 4.0 * 4096 * 4096;
    return *best(p, kH100);
  };
  EXPECT_GE(bestWith(16, 10, 80).grid.run, Effort::kSharers);
  EXPECT_EQ(bestWith(16, 10, 80).microseconds,
            bestWith(16, 30, 0).microseconds);
  EXPECT_EQ(bestWith(1, 10, 80).microseconds, bestWith(1, 90, 0).microseconds);
  EXPECT_TRUE(bestWith(1, 10, 80, /*mayPeel=*/true).peels);
}

TEST(ThreadGrid, OneThreadOwnsEachElement) {
  for (tile::ThreadGrid grid :
       std::initializer_list<tile::ThreadGrid>{{1, 128, 8},
                                               {16, 2, 4},
                                               {8, 32, 1},
                                               {64, 1, 2},
                                               {4, 64, 4},
                                               {2, 2048, 1}})
    for (int64_t rows : {int64_t(1), grid.down, 3 * grid.down})
      for (int64_t cols : {grid.across, 3 * grid.across * grid.run}) {
        auto [down, across] = grid.layout(rows, cols);
        std::multiset<int64_t> held;
        for (int64_t thread = 0; thread < grid.threads(); ++thread)
          for (int64_t i = 0; i < down.count; ++i)
            for (int64_t j = 0; j < across.count; ++j)
              held.insert(down.position(thread, i) * cols +
                          across.position(thread, j));
        size_t copies = rows == 1 ? grid.down : 1;
        ASSERT_EQ(held.size(), rows * cols * copies);
        for (int64_t element = 0; element < rows * cols; ++element)
          ASSERT_EQ(held.count(element), copies);
      }
}

} // namespace
} // namespace tilewright::graph
