//===- MatmulTilingTest.cpp - The matmul tiler, over many extents ---------===//

#include "tilewright/Heuristics/MatmulTiling.h"
#include "Dice.h"

#include <gtest/gtest.h>

namespace tilewright::graph {
namespace {

TEST(Tiling, EveryMatmulGetsASoundOne) {
  Dice dice;
  for (int trial = 0; trial < 50000 && !HasFailure(); ++trial) {
    SCOPED_TRACE(trial);
    int64_t bytes = 2 * dice.power(1);
    MatmulProblem p = {dice.among(kExtents), dice.among(kExtents),
                       dice.among(kExtents), dice.among(kExtents),
                       dice.power(2),        dice.power(1),
                       dice.alignment(bytes)};
    Tiling t = rankTilings(p, kH100)[0];
    const auto &mma = *hw::findMma(hw::MmaInstruction::Warp, 8 * bytes);
    EXPECT_EQ(t.rows % mma.m + t.cols % mma.m, 0);
    EXPECT_EQ(t.k % mma.k, 0);
    EXPECT_GE(std::min({t.rows, t.cols, t.k, t.parts}), 1);
    EXPECT_LE(t.rows * t.cols * p.matmuls / t.grid.threads(), 128);
    // Two steps' operands fit in the least shared memory of any GPU.
    EXPECT_LE(2 * (t.rows + p.matmuls * t.cols) * t.k * bytes,
              hw::getTarget(hw::Arch::SM80).memory(hw::Space::Shared).capacity);
    EXPECT_TRUE(!t.peels || t.phases * p.alignment.pitch % t.grid.run == 0);
    EXPECT_EQ(rankTilings(p, kCPU)[0].k % mma.k, 0);
  }
}

} // namespace
} // namespace tilewright::graph
