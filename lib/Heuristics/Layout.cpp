//===- Layout.cpp - How tiles are spread over threads ---------------------===//

#include "tilewright/Heuristics/Layout.h"
#include "tilewright/Hardware/Hardware.h"

#include "llvm/Support/MathExtras.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <vector>

namespace tilewright::tile {
namespace {

using llvm::divideCeilSigned;

/// Takes from the thread bits [shift, end) as many as `wanted` positions need.
ThreadField take(int64_t &shift, int64_t end, int64_t wanted, int64_t stride) {
  int64_t bits = std::min<int64_t>(
      end - shift, std::bit_width(static_cast<uint64_t>(wanted - 1)));
  if (bits == 0)
    return {};
  return {std::exchange(shift, shift + bits), bits, stride};
}

constexpr int64_t kLaneBits = std::countr_zero(unsigned(hw::kWarpSize));
/// Those of the number of a thread in a cluster.
constexpr int64_t kThreadBits =
    std::countr_zero(unsigned(hw::kBlockThreads * hw::kClusterBlocks));

} // namespace

bool tradesPairs(const Spread &rows, const Spread &cols) {
  return cols.run == 2 && cols.step == 8 &&
         cols.lanes == ThreadField{0, 2, 2} && cols.count % 4 == 0 &&
         rows.count * cols.count % 8 == 0;
}

Spreads blockedLayout(int64_t rows, int64_t cols, int64_t elementBits,
                      int64_t threads) {
  Spread down, across;
  across.run = std::max<int64_t>(hw::kVectorBits / elementBits, 1);
  while (cols % across.run)
    across.run /= 2;
  across.step = across.run;

  int64_t shift = 0;
  auto spread = [&](Spread &axis, ThreadField &field, int64_t extent,
                    int64_t end) {
    field = take(shift, end, divideCeilSigned(extent, axis.step), axis.step);
    axis.step *= field.size();
  };
  spread(across, across.lanes, cols, kLaneBits);
  spread(down, down.lanes, rows, kLaneBits);
  shift = kLaneBits;
  int64_t threadBits = std::countr_zero(static_cast<uint64_t>(threads));
  // Three warp groups fill no field of bits, so each warp takes a band of rows.
  if (int64_t warps = threads / hw::kWarpSize;
      !llvm::isPowerOf2_64(threads) && rows % (warps * down.step) == 0) {
    rows /= warps;
    down.warps = take(shift, kThreadBits, warps, rows);
  } else {
    spread(down, down.warps, rows, threadBits);
    spread(across, across.warps, cols, threadBits);
  }
  down.count = divideCeilSigned(rows, down.step);
  across.count = divideCeilSigned(cols, across.step) * across.run;
  return {down, across};
}

Spreads ThreadGrid::layout(int64_t rows, int64_t cols) const {
  int64_t shift = 0;
  auto spread = [&](int64_t extent, int64_t count, int64_t longestRun) {
    Spread axis;
    axis.count = divideCeilSigned(extent, count);
    axis.run = std::gcd(axis.count, longestRun);
    axis.step = axis.run * count;
    axis.lanes = take(shift, std::max(shift, kLaneBits), count, axis.run);
    axis.warps = take(shift, kThreadBits, count / axis.lanes.size(),
                      axis.run * axis.lanes.size());
    return extent == 1 ? Spread() : axis;
  };
  Spread columns = spread(cols, across, run);
  return {spread(rows, down, 1), columns};
}

Spreads accumulatorLayout(const hw::MmaInstruction &mma, int64_t rows,
                          int64_t cols, int64_t threads) {
  int64_t m = divideCeilSigned(rows, mma.m), n = divideCeilSigned(cols, mma.n);
  int64_t warpsDown = 1, warpsAcross = 1;
  while (warpsDown * warpsAcross * hw::kWarpSize < threads) {
    bool cutRows = m % 2 == 0 && (n % 2 || m * mma.m >= n * mma.n);
    if (!cutRows && n % 2)
      break;
    (cutRows ? m : n) /= 2;
    (cutRows ? warpsDown : warpsAcross) *= 2;
  }
  int64_t shift = kLaneBits, end = 2 * kLaneBits;
  ThreadField across = take(shift, end, warpsAcross, n * mma.n);
  ThreadField down = take(shift, end, warpsDown, m * mma.m);
  // In one instruction, lane l has rows l / 4 and l / 4 + 8, and two columns
  // from 2 * (l % 4) on.
  return {{2 * m, 1, 8, {2, 3, 1}, down}, {2 * n, 2, 8, {0, 2, 2}, across}};
}

Spreads warpGroupLayout(int64_t rows, int64_t cols) {
  // Each warp's part is laid out as that of `mma.sync` is.
  const hw::MmaInstruction &mma = *hw::findMma(hw::MmaInstruction::Warp, "f16");
  auto [down, across] = accumulatorLayout(mma, mma.m, cols, hw::kWarpSize);
  int64_t shift = kLaneBits;
  down.warps = take(shift, 2 * kLaneBits, rows / mma.m, mma.m);
  return {down, across};
}

Spreads warpOperandLayout(int64_t rows, int64_t cols) {
  auto [down, across] = warpGroupLayout(rows, cols);
  across.run = across.lanes.stride = kWarpK / across.lanes.size();
  across.step = kWarpK;
  return {down, across};
}

bool suitsWarpGroups(int64_t m, int64_t n, int64_t k, int64_t operandBits,
                     bool isLeftKMajor, bool isRightKMajor) {
  const hw::MmaInstruction *mma =
      hw::findMma(hw::MmaInstruction::WarpGroup, operandBits);
  // It transposes only elements of 16 bits.
  if (!mma || (operandBits != 16 && !(isLeftKMajor && isRightKMajor)))
    return false;
  // K is read in whole swizzled lines, and a thread has fewer registers in a
  // block of more warp groups.
  constexpr std::array<int64_t, 5> kMostCols = {0, 256, 256, 192, 128};
  auto groups = static_cast<size_t>(m / mma->m);
  return m % mma->m == 0 && groups < kMostCols.size() &&
         k % (hw::kLineBits / operandBits) == 0 &&
         n % (int64_t(2) * mma->n) == 0 && n <= kMostCols[groups];
}

std::optional<Spread> resized(Spread spread, int64_t extent) {
  if (extent % spread.run)
    return std::nullopt;
  std::vector<bool> held(extent);
  int64_t missing = extent;
  for (spread.count = 0; missing || spread.count % spread.run; ++spread.count) {
    if (spread.position(0, spread.count) >= extent)
      return std::nullopt;
    for (int64_t lane = 0; lane < spread.lanes.size(); ++lane)
      for (int64_t warp = 0; warp < spread.warps.size(); ++warp) {
        int64_t thread =
            (lane << spread.lanes.shift) | (warp << spread.warps.shift);
        int64_t position = spread.position(thread, spread.count);
        if (position >= extent)
          continue;
        if (held[position])
          return std::nullopt;
        held[position] = true;
        --missing;
      }
  }
  return spread;
}

int64_t chooseThreads(int64_t elements, bool usesTensorCores) {
  // More warps on a small matmul would only read its operands more often.
  if (usesTensorCores)
    return elements <= 1024 ? 128 : 256;
  return elements <= 1024 ? 128 : elements <= 8192 ? 256 : 512;
}

} // namespace tilewright::tile
