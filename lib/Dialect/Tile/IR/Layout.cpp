//===- Layout.cpp - How tiles are spread over threads ---------------------===//

#include "tilewright/Dialect/Tile/Layout.h"
#include "tilewright/Hardware/Hardware.h"

#include <algorithm>
#include <bit>

namespace tilewright::tile {
namespace {

int64_t ceilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

/// Takes from the thread bits [shift, end) as many as `wanted` positions need.
ThreadField take(int64_t &shift, int64_t end, int64_t wanted, int64_t stride) {
  int64_t bits = std::min<int64_t>(
      end - shift, std::bit_width(static_cast<uint64_t>(wanted - 1)));
  if (bits == 0)
    return {};
  return {std::exchange(shift, shift + bits), bits, stride};
}

constexpr int64_t kLaneBits = std::countr_zero(unsigned(hw::kWarpSize));

} // namespace

Spreads blockedLayout(int64_t rows, int64_t cols, int64_t elementBytes,
                      int64_t threads) {
  Spread down, across;
  across.run = std::max<int64_t>(hw::kVectorBytes / elementBytes, 1);
  while (cols % across.run)
    across.run /= 2;
  across.step = across.run;

  int64_t shift = 0;
  auto spread = [&](Spread &axis, ThreadField &field, int64_t extent,
                    int64_t end) {
    field = take(shift, end, ceilDiv(extent, axis.step), axis.step);
    axis.step *= field.size();
  };
  spread(across, across.lanes, cols, kLaneBits);
  spread(down, down.lanes, rows, kLaneBits);
  shift = kLaneBits;
  int64_t threadBits = std::countr_zero(static_cast<uint64_t>(threads));
  spread(down, down.warps, rows, threadBits);
  spread(across, across.warps, cols, threadBits);
  down.count = ceilDiv(rows, down.step);
  across.count = ceilDiv(cols, across.step) * across.run;
  return {down, across};
}

Spreads accumulatorLayout(int64_t rows, int64_t cols, int64_t threads) {
  int64_t m = ceilDiv(rows, kMmaRows), n = ceilDiv(cols, kMmaCols);
  int64_t warpsDown = 1, warpsAcross = 1;
  while (warpsDown * warpsAcross * hw::kWarpSize < threads) {
    bool cutRows = m % 2 == 0 && (n % 2 || m * kMmaRows >= n * kMmaCols);
    if (!cutRows && n % 2)
      break;
    (cutRows ? m : n) /= 2;
    (cutRows ? warpsDown : warpsAcross) *= 2;
  }
  int64_t shift = kLaneBits, end = 2 * kLaneBits;
  ThreadField across = take(shift, end, warpsAcross, n * kMmaCols);
  ThreadField down = take(shift, end, warpsDown, m * kMmaRows);
  return {{2 * m, 1, 8, {2, 3, 1}, down}, {2 * n, 2, 8, {0, 2, 2}, across}};
}

int64_t chooseThreads(int64_t elements, bool usesTensorCores) {
  // More warps on a small product would only read its factors more often.
  if (usesTensorCores)
    return elements <= 1024 ? 128 : 256;
  return elements <= 1024 ? 128 : elements <= 8192 ? 256 : 512;
}

} // namespace tilewright::tile
