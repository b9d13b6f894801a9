//===- DequantisingTiling.cpp - Tiles for quantised weights ---------------===//

#include "tilewright/Heuristics/DequantisingTiling.h"

#include "Extents.h"
#include "tilewright/Heuristics/Layout.h"
#include "tilewright/Heuristics/MatmulModel.h"
#include "tilewright/Heuristics/Registers.h"
#include "tilewright/Heuristics/RowModel.h"

#include <cmath>

namespace tilewright::graph {
namespace {

constexpr int64_t kMostParts = 16;
/// With more in a multiprocessor, their threads spill registers.
constexpr int64_t kMostWarpGroups = 2;
/// What a weight takes with `wgmma`, and with `mma.sync`, which takes more for
/// each token.
constexpr double kWideInstructions = 2.9, kWarpInstructions = 2,
                 kTokenInstructions = 0.037;
/// Of the ops that widen it, most work on pairs or fold into their neighbours.
constexpr double kIssuedShare = 0.06;
/// A row of a tile costs as much in memory as if it had these bytes more.
constexpr double kRowOverheadBytes = 16;
/// A scheduler with so many warps issues at half its rate.
constexpr double kHalfRateWarps = 1.2;
/// Memory sets the pace if computing takes at most this share of its time.
constexpr double kBusyShare = 0.75;

bool usesWgmma(int64_t tokens, const Machine &machine) {
  return hw::featuresOf(*machine.gpu).hasWgmma && tokens > tile::kFewWarpCols;
}

bool fits(const DequantisingProblem &p, const Tiling &t,
          const Machine &machine) {
  constexpr double kSpareBytes = 6.0 * hw::kSwizzleAlignment;
  tile::RegisterShares shares =
      tile::shareRegisters(t.grid.threads(), t.residents);
  // `wgmma` needs a whole step's weights at once, and `mma.sync` their bytes.
  bool isWide = usesWgmma(t.cols, machine);
  double held =
      times(t.k, isWide ? 2 : p.bytes) / 8 + times(p.matmuls, t.cols) / 2;
  double slot =
      times(t.k) * (times(p.matmuls, t.rows, p.bytes) + times(t.cols, 2));
  // A slot that is read at once is soon free again.
  double slots = isWide ? 3 : 2;
  return held + tile::kSpareRegisters <=
             times(isWide ? shares.consumer : shares.each) &&
         times(slots * slot + kSpareBytes, t.residents) <=
             times(hw::getTarget(*machine.gpu)
                       .memory(hw::Space::Shared)
                       .capacity);
}

/// Sets its slots and its time.
void complete(const DequantisingProblem &p, Tiling &t, const Machine &machine) {
  MatmulCosts c;
  double blocks =
      times(p.batches, divideCeilSigned(p.weightRows, t.rows), t.parts);
  double steps = times(divideCeilSigned(divideCeilSigned(p.k, t.k), t.parts));
  // Blocks that start early crowd onto the multiprocessors that have room.
  double residents = std::min(blocks, times(t.residents));
  double busiest =
      std::max(std::ceil(blocks / times(machine.multiprocessors)), residents);
  double weights = busiest * steps * times(p.matmuls, t.rows, t.k);
  // A block's warp groups wait at the same times, and so hide less for each
  // other than those of different blocks.
  double warps = residents * std::sqrt(times(t.rows / hw::kWarpGroupRows));
  auto issuing = [&](double instructions) {
    return (instructions + kIssuedShare * p.instructions) /
           RowCosts().issueRate;
  };
  double each =
      usesWgmma(t.cols, machine)
          ? issuing(kWideInstructions) +
                times(2, t.cols) / c.warpGroupRate / warps
          : issuing(kWarpInstructions + times(kTokenInstructions, t.cols));
  double computing = weights * each * (1 + kHalfRateWarps / warps);
  double reading =
      std::max(times(p.batches, p.matmuls, p.weightRows, p.k, p.bytes) /
                   c.memoryRate,
               (weights * p.bytes + busiest * steps * times(t.k, p.tokens, 2)) /
                   hw::kGPURates.multiprocessorBytes * 2) *
      (1 + kRowOverheadBytes / times(t.k, p.bytes));
  double folding =
      2 * c.secondKernel +
      times(p.batches, p.matmuls, p.weightRows, p.tokens, t.parts, 4) /
          c.foldRate;
  // Deep rings fill memory's queues, and every other load then waits in those:
  // the scales', and the small kernels' before this one. They pay only where
  // memory sets the pace.
  t.slots = computing > kBusyShare * reading ? 2 : 0;
  t.microseconds =
      c.launch * std::ceil(busiest / residents) / 2 +
      std::pow(std::pow(computing, 4) + std::pow(reading, 4), 0.25) +
      (t.parts > 1 ? folding : 0);
}

} // namespace

std::vector<Tiling> rankTilings(const DequantisingProblem &p,
                                const Machine &machine) {
  std::vector<Tiling> all;
  if (!machine.gpu)
    return all;
  int64_t unit = hw::findMma(hw::MmaInstruction::Warp, 16)->n;
  if (usesWgmma(p.tokens, machine))
    unit *= 2;
  Tiling t = {.cols = divideCeilSigned(p.tokens, unit) * unit,
              .prefetches = true};
  t.grid.run = hw::kVectorBytes;
  // A step takes at least a line of each row's weights.
  for (t.k = powerUpTo(1.5 * hw::kLineBytes / p.bytes, 64, 256); t.k <= 256;
       t.k *= 2)
    for (int64_t groups = 1; groups <= kMostWarpGroups; ++groups)
      for (t.residents = 1; t.residents * groups <= kMostWarpGroups;
           ++t.residents) {
        t.rows = groups * hw::kWarpGroupRows;
        t.grid.across = groups * hw::kWarpGroupSize;
        int64_t steps = divideCeilSigned(p.k, t.k);
        for (t.parts = 1;
             t.parts <= std::min(kMostParts, steps) && fits(p, t, machine);
             ++t.parts)
          // Fewer parts would do, if the longest took no more steps.
          if (t.parts == 1 || divideCeilSigned(steps, t.parts) <
                                  divideCeilSigned(steps, t.parts - 1)) {
            complete(p, t, machine);
            all.push_back(t);
          }
      }
  std::ranges::stable_sort(all, {}, &Tiling::microseconds);
  return all;
}

} // namespace tilewright::graph
