//===- MatmulTilingTest.cpp - The matmul tiler, over many extents ---------===//

#include "Dice.h"
#include "tilewright/Heuristics/AttentionTiling.h"
#include "tilewright/Heuristics/DequantisingTiling.h"
#include "tilewright/Heuristics/MatmulModel.h"

#include <gtest/gtest.h>

#include <cmath>

namespace tilewright::graph {
namespace {

Tiling best(const MatmulProblem &p, const Machine &machine = kH100) {
  return rankTilings(p, machine).at(0);
}

void expectSound(const MatmulProblem &p, const Tiling &t,
                 const Machine &machine) {
  const auto &mma =
      *hw::findMma(hw::MmaInstruction::Warp, p.alignment.elementBits);
  EXPECT_EQ(t.rows % mma.m + t.cols % mma.m + t.k % mma.k, 0);
  EXPECT_GE(std::min({t.rows, t.cols, t.k, t.parts, t.residents}), 1);
  EXPECT_LE(t.rows * t.cols * p.matmuls / t.grid.threads(), 128);
  EXPECT_LE(2 * t.residents * (t.rows + p.matmuls * t.cols) * t.k *
                p.alignment.elementBits / 8,
            hw::getTarget(*machine.gpu).memory(hw::Space::Shared).capacity);
  EXPECT_TRUE(!t.peels || t.phases * p.alignment.pitch % t.grid.run == 0);
  EXPECT_TRUE(std::isfinite(t.microseconds) && t.microseconds > 0);
  // No tile of a cluster lies wholly outside the result.
  EXPECT_EQ((p.m + t.rows - 1) / t.rows % t.clusterRows, 0);
  EXPECT_EQ((p.n + t.cols - 1) / t.cols % t.clusterCols, 0);
  EXPECT_LE(t.clusterRows * t.clusterCols,
            hw::featuresOf(*machine.gpu).clusterBlocks);
}

TEST(MatmulTiling, EveryOneIsSound) {
  Dice dice;
  auto toss = [&] { return dice.power(1) == 1; };
  for (int trial = 0; trial < 2000 && !HasFailure(); ++trial) {
    SCOPED_TRACE(trial);
    MatmulProblem p = {dice.among(kExtents),
                       dice.among(kExtents),
                       dice.among(kExtents),
                       dice.among(kExtents),
                       dice.power(2),
                       dice.power(1),
                       dice.alignment(2 * dice.power(1))};
    p.left = {toss(), toss()};
    p.right = {toss(), toss()};
    p.allowsTf32 = toss();
    for (Machine machine : {kH100, Machine{hw::Arch::SM86, 82}}) {
      std::vector<Tiling> ranked = rankTilings(p, machine);
      ASSERT_FALSE(ranked.empty());
      EXPECT_TRUE(std::ranges::is_sorted(ranked, {}, &Tiling::microseconds));
      for (const Tiling &t : ranked)
        expectSound(p, t, machine);
    }
    EXPECT_EQ(best(p, kCPU).k % kLeastK, 0);
  }
}

MatmulProblem halves(int64_t m, int64_t n, int64_t k) {
  return {.m = m, .n = n, .k = k, .alignment = {16}};
}

TEST(MatmulTiling, LargeOnesGetTheLargestTiles) {
  Tiling t = best(halves(8192, 8192, 8192));
  EXPECT_GE(t.rows * t.cols, 128 * 224);
  EXPECT_EQ(t.parts, 1);
}

TEST(MatmulTiling, AWaveIsNotLeftNearlyEmpty) {
  // Tiles of 128 by 128 would number 144, and so take two waves.
  MatmulProblem p = halves(3072, 768, 8192);
  Tiling t = best(p);
  double blocks = tilesOf(p, t) * static_cast<double>(t.parts);
  EXPECT_GT(blocks / std::ceil(blocks / 132), 115);
}

TEST(MatmulTiling, FewTilesShareALongK) {
  EXPECT_GE(best(halves(64, 64, 65536)).parts, 16);
  EXPECT_EQ(best(halves(64, 64, 256)).parts, 1);
}

TEST(MatmulTiling, OnlyTf32LetsWarpGroupsTakeF32) {
  MatmulProblem p = {4096, 4096, 4096};
  EXPECT_FALSE(usesWarpGroups(p, best(p), kH100));
  p.allowsTf32 = true;
  EXPECT_TRUE(usesWarpGroups(p, best(p), kH100));
  p.right.isKMajor = false;
  EXPECT_FALSE(usesWarpGroups(p, best(p), kH100));
}

TEST(AttentionTiling, EveryHeadHasATiling) {
  Dice dice;
  for (int n = 0; n < 2000; ++n) {
    AttentionProblem p = {.rows = dice.among(kExtents),
                          .keys = dice.among(kExtents),
                          .batches = dice.among(kExtents),
                          .depth = 8 * dice.power(5),
                          .cols = 8 * dice.power(5),
                          .elementBits = 16 * dice.power(1),
                          .isMasked = dice.oneIn(2)};
    SCOPED_TRACE(n);
    ASSERT_FALSE(rankTilings(p, kCPU).empty());
    ASSERT_FALSE(rankTilings(p, kH100).empty());
  }
}

TEST(AttentionTiling, OnlyFewQueriesShareTheirKeys) {
  AttentionProblem p = {.rows = 4, .keys = 8192, .batches = 8, .depth = 128};
  p.cols = p.depth;
  EXPECT_GE(rankTilings(p, kH100)[0].parts, 8);
  p.rows = p.keys;
  EXPECT_EQ(rankTilings(p, kH100)[0].parts, 1);
}

TEST(DequantisingTiling, FewRowsOfWeightsStillFillTheChip) {
  DequantisingProblem p = {.weightRows = 4096, .k = 14336, .instructions = 4};
  Tiling t = rankTilings(p, kH100)[0];
  EXPECT_GE(p.weightRows / t.rows * t.parts, 120);
  EXPECT_TRUE(rankTilings(p, kCPU).empty());
}

TEST(DequantisingTiling, RingsAreDeepOnlyIfMemorySetsThePace) {
  DequantisingProblem p = {.weightRows = 14336, .k = 4096, .matmuls = 2};
  EXPECT_EQ(rankTilings(p, kH100)[0].slots, 0);
  p.bytes = 0.5;
  p.instructions = 13;
  EXPECT_EQ(rankTilings(p, kH100)[0].slots, 2);
}

} // namespace
} // namespace tilewright::graph
