//===- MatmulTiling.cpp - From a matmul's extents to its tiles ------------===//

#include "tilewright/Heuristics/MatmulTiling.h"
#include "Extents.h"
#include "tilewright/Heuristics/Split.h"

namespace tilewright::graph {

std::vector<Tiling> rankTilings(const MatmulProblem &p,
                                const Machine &machine) {
  // A matmul with a side of at most `kThin` is bound by memory. Others have
  // tiles of `kSide`. A thin one loads up to `kStepBytes` in each step along K.
  constexpr int64_t kThin = 64, kSide = 128, kStepBytes = 72 << 10;
  int64_t bits = p.alignment.elementBits, line = hw::kLineBits / bits;
  double bytes = times(bits) / 8;
  auto upTo = [](int64_t extent, int64_t least, int64_t most) {
    return std::clamp(ceilPower(extent), least, most);
  };
  Tiling t;
  if (!machine.gpu) {
    t.rows = upTo(p.m, 1, kSide);
    t.cols = upTo(p.n, 1, p.m > kThin ? kSide : kThin);
    t.k = upTo(p.k, kLeastK, 2 * kSide);
    return {t};
  }

  int64_t leastSide = hw::findMma(hw::MmaInstruction::Warp, bits)->m;
  bool hasWgmma = hw::featuresOf(*machine.gpu).hasWgmma &&
                  hw::findMma(hw::MmaInstruction::WarpGroup, bits);
  t.grid.run = hw::kVectorBits / bits;
  t.peels = p.m <= kThin && p.n > kSide && p.k >= 4 * line &&
            p.alignment.mayPeel && p.alignment.start < t.grid.run;
  if (t.peels)
    t.phases = t.grid.run / std::min(p.alignment.pitch, t.grid.run);
  auto blocks = [&] {
    return times(p.batches, divideCeilSigned(p.m, t.rows), t.phases,
                 divideCeilSigned(divideCeilSigned(p.n, t.phases), t.cols));
  };
  bool isThin = std::min(p.m, p.n) <= kThin;
  int64_t most = bits == 16 && !isThin ? kSide : kThin;
  t.rows = upTo(p.m, leastSide, most);
  t.cols = upTo(p.n, leastSide, most);
  if (isThin) {
    // Memory bounds it, so as many blocks as can be resident share the loads.
    int64_t &side = p.m > p.n ? t.rows : t.cols;
    while (side > 2 * leastSide && blocks() <= times(machine.multiprocessors))
      side /= 2;
    // Two blocks on a multiprocessor need two slots each, and one needs three.
    bool arePaired = times(machine.multiprocessors) < blocks() &&
                     blocks() <= times(2, machine.multiprocessors);
    t.k = powerUpTo(times(arePaired ? kStepBytes * 2 / 3 : kStepBytes) /
                        times(bytes, t.rows + p.matmuls * t.cols),
                    line, 4 * line);
  } else {
    // A tile that is never whole would not go through TMA.
    t.rows = p.leastM < t.rows ? kThin : t.rows;
    t.cols = p.n < t.cols ? kThin : t.cols;
    while (t.rows * t.cols > kThin * kThin &&
           2 * blocks() <= times(machine.multiprocessors))
      (t.rows >= t.cols ? t.rows : t.cols) /= 2;
    if (hasWgmma && p.matmuls == 1 && t.rows == kSide && p.n >= 2 * kSide &&
        blocks() >= times(3, machine.multiprocessors))
      t.cols = 2 * kSide;
    t.k = line;
  }
  t.k = std::min(t.k, std::max(ceilPower(p.k), kLeastK));
  bool usesWarpGroups =
      !isThin && hasWgmma &&
      tile::suitsWarpGroups(t.rows, t.cols, t.k, bits, true, false);
  t.grid.across = usesWarpGroups
                      ? t.rows / hw::kWarpGroupRows * hw::kWarpGroupSize
                      : tile::chooseThreads(t.rows * t.cols, true);
  t.prefetches = true;
  double steps = times(divideCeilSigned(p.k, t.k), p.otherK);
  double each = times(steps, t.k, t.rows + p.matmuls * t.cols, bytes);
  constexpr int64_t kMostParts = 128;
  t.parts =
      tile::chooseParts({.mostParts = std::min(countOf(steps), kMostParts),
                         .dividedBytes = each,
                         .leastBytes = 2 * kLaunchBytes},
                        blocks(), {machine.multiprocessors, 1});
  return varyParts(t, 1);
}

} // namespace tilewright::graph
