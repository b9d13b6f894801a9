//===- RowTilingTest.cpp - The row tiler, over many extents ---------------===//

#include "tilewright/Heuristics/RowTiling.h"
#include "Dice.h"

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
  p.movedBytes = p.alignment.elementBits / 8 * dice.power(4);
  p.arithmetic = dice.power(8);
  p.sharesCols = dice.oneIn(2);
  p.gathersRows = dice.oneIn(8);
  p.transposes = !reduces && std::min(p.rows, p.cols) >= 16 && dice.oneIn(3);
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
  EXPECT_LE(t.rows * t.cols, 1 << 17);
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

TEST(Tiling, EveryProblemGetsASoundOne) {
  Dice dice;
  for (int trial = 0; trial < 50000 && !HasFailure(); ++trial) {
    Problem p = randomProblem(dice);
    SCOPED_TRACE(trial);
    for (const Machine &machine : {kH100, kCPU, Machine{hw::Arch::SM80, 1}}) {
      std::optional<Tiling> t = best(p, machine);
      ASSERT_TRUE(t || p.revisits || p.crossReductions);
      if (t)
        expectSound(p, *t);
      if (!t || !machine.gpu)
        continue;
      auto [down, across, run] = t->grid;
      EXPECT_TRUE(isPower(down) && isPower(across) && isPower(run));
      EXPECT_TRUE(hw::kWarpSize <= down * across &&
                  down * across <= hw::kBlockThreads);
      EXPECT_LE(t->residents * down * across, 2 * hw::kBlockThreads);
      EXPECT_EQ(t->rows % down + t->cols % (across * run), 0);
      int64_t bytes = 0;
      for (const PersistentBuffer &buffer : p.buffers)
        bytes += elementsOf(buffer, *t) * buffer.elementBits / 8;
      EXPECT_TRUE(!t->isPersistent || bytes / 4 <= hw::kRegisters);
    }
  }
}

TEST(Tiling, BuffersHaveTheirOwnExtents) {
  // A vector of 64, broadcast to 64 by 16 and summed.
  PersistentBuffer vector = {.hasRows = true};
  Tiling t = *best(Problem{.rows = 64,
                           .cols = 16,
                           .reducesRows = true,
                           .reducesCols = true,
                           .alignment = {16},
                           .revisits = true,
                           .buffers = {vector}},
                   kH100);
  EXPECT_TRUE(t.isPersistent);
  EXPECT_EQ(elementsOf(vector, t), 64);
  EXPECT_EQ(t.rows * t.cols, 1024);
  EXPECT_EQ(t.grid, (tile::ThreadGrid{64, 2, 8}));
}

TEST(Tiling, WhatDoesNotFitTakesTwoPassesOrIsCut) {
  Problem softmax = {.rows = 4096,
                     .cols = 1000003,
                     .reducesCols = true,
                     .revisits = true,
                     .buffers = {{true, true, 32}}};
  EXPECT_FALSE(best(softmax, kH100)->isPersistent);
  softmax.rows = 2;
  EXPECT_FALSE(best(softmax, kH100));
}

TEST(Tiling, UnalignedRowsKeepWideAccesses) {
  Tiling t =
      *best(Problem{.rows = 1001, .cols = 1002, .alignment = {16, 2, 2, true}},
            kH100);
  EXPECT_TRUE(t.peels);
  EXPECT_EQ(t.grid.run, 8);
  EXPECT_EQ(t.phases, 4);
}

TEST(ThreadGrid, OneThreadOwnsEachElement) {
  for (tile::ThreadGrid grid : std::initializer_list<tile::ThreadGrid>{
           {1, 128, 8}, {16, 2, 4}, {8, 32, 1}, {64, 1, 2}, {4, 64, 4}})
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
