//===- TilingTest.cpp - The schedulers' heuristics, over many extents -----===//

#include "tilewright/Heuristics/Tiling.h"

#include <gtest/gtest.h>

#include <bit>
#include <random>
#include <set>

namespace tilewright::graph {
namespace {

const Machine kH100 = {hw::Arch::SM90}, kCPU = {};
constexpr int64_t kHuge = (int64_t(1) << 31) + 11;
constexpr std::array<int64_t, 20> kExtents = {
    0,   1,    2,    3,    7,    16,    31,      33,         64,    257,
    384, 1024, 3001, 4096, 8191, 65537, 1000003, kHuge - 12, kHuge, 4 * kHuge};

class Dice {
public:
  template <typename T, size_t Size>
  T among(const std::array<T, Size> &all) {
    return all[random() % Size];
  }
  bool oneIn(unsigned count) { return random() % count == 0; }
  int64_t power(int most) { return int64_t(1) << random() % (most + 1); }

  Alignment alignment(int64_t bytes) {
    int64_t pitch = power(4);
    return {8 * bytes, std::min(pitch, power(4)), pitch, !oneIn(4)};
  }

  Problem problem() {
    Problem p = {among(kExtents), among(kExtents), oneIn(2), oneIn(2)};
    bool reduces = p.reducesRows || p.reducesCols;
    p.otherKept = oneIn(3) ? among(kExtents) : 1;
    p.otherReduced = p.reducesRows && oneIn(4) ? among(kExtents) : 1;
    p.isBounded = p.otherReduced == 1 && !oneIn(8);
    p.alignment = alignment(power(3));
    p.movedBytes = p.alignment.elementBits / 8 * power(4);
    p.arithmetic = power(8);
    p.sharesCols = oneIn(2);
    p.gathersRows = oneIn(8);
    p.transposes = !reduces && std::min(p.rows, p.cols) >= 16 && oneIn(3);
    p.revisits = reduces && oneIn(2);
    for (int64_t n = p.revisits ? power(2) : 0; n > 0; --n)
      p.buffers.push_back({!oneIn(3), !oneIn(3), 8 * power(3)});
    p.crossReductions =
        p.reducesCols && !p.reducesRows && oneIn(4) ? power(2) : 0;
    p.maySplit = p.crossReductions || !oneIn(4);
    return p;
  }

private:
  std::mt19937 random{1}; // NOLINT(*-seed): the same on every run
};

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
    Problem p = dice.problem();
    SCOPED_TRACE(trial);
    for (const Machine &machine : {kH100, kCPU, Machine{hw::Arch::SM80, 1}}) {
      std::optional<Tiling> t = chooseTiling(p, machine);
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

TEST(Tiling, EveryMatmulGetsASoundOne) {
  Dice dice;
  for (int trial = 0; trial < 50000 && !HasFailure(); ++trial) {
    SCOPED_TRACE(trial);
    int64_t bytes = 2 * dice.power(1);
    MatmulProblem p = {dice.among(kExtents), dice.among(kExtents),
                       dice.among(kExtents), dice.among(kExtents),
                       dice.power(2),        dice.power(1),
                       dice.alignment(bytes)};
    Tiling t = chooseTiling(p, kH100);
    const auto &mma = *hw::findMma(hw::MmaInstruction::Warp, 8 * bytes);
    EXPECT_EQ(t.rows % mma.m + t.cols % mma.m, 0);
    EXPECT_EQ(t.k % mma.k, 0);
    EXPECT_GE(std::min({t.rows, t.cols, t.k, t.parts}), 1);
    EXPECT_LE(t.rows * t.cols * p.matmuls / t.grid.threads(), 128);
    // Two steps' operands fit in the least shared memory of any GPU.
    EXPECT_LE(2 * (t.rows + p.matmuls * t.cols) * t.k * bytes,
              hw::getTarget(hw::Arch::SM80).memory(hw::Space::Shared).capacity);
    EXPECT_TRUE(!t.peels || t.phases * p.alignment.pitch % t.grid.run == 0);
    EXPECT_EQ(chooseTiling(p, kCPU).k % mma.k, 0);
  }
}

TEST(Tiling, BuffersHaveTheirOwnExtents) {
  // A vector of 64, broadcast to 64 by 16 and summed.
  PersistentBuffer vector = {.hasRows = true};
  Tiling t = *chooseTiling(Problem{.rows = 64,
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
  EXPECT_FALSE(chooseTiling(softmax, kH100)->isPersistent);
  softmax.rows = 2;
  EXPECT_FALSE(chooseTiling(softmax, kH100));
}

TEST(Tiling, UnalignedRowsKeepWideAccesses) {
  Tiling t = *chooseTiling(
      Problem{.rows = 1001, .cols = 1002, .alignment = {16, 2, 2, true}},
      kH100);
  EXPECT_TRUE(t.peels);
  EXPECT_EQ(t.grid.run, 8);
  EXPECT_EQ(t.phases, 4);
}

TEST(Tiling, OtherPartsKeepRowsInPhase) {
  using Parts = std::vector<int64_t>;
  EXPECT_EQ(rankParts({}), Parts{1});
  EXPECT_EQ(rankParts({.parts = 2}), (Parts{2, 4}));
  EXPECT_EQ(rankParts({.phases = 8, .parts = 40}), (Parts{40, 16, 80}));
  EXPECT_EQ(rankParts({.phases = 8, .parts = 8}), (Parts{8, 16}));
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
