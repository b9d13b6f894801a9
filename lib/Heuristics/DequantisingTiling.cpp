//===- DequantisingTiling.cpp - Tiles for quantised weights ---------------===//

#include "tilewright/Heuristics/DequantisingTiling.h"

#include "Extents.h"
#include "tilewright/Heuristics/MatmulModel.h"
#include "tilewright/Heuristics/Registers.h"
#include "tilewright/Heuristics/RowModel.h"

#include <cmath>

namespace tilewright::graph {
namespace {

constexpr int64_t kLeastCols = 16, kMostParts = 16;
/// Most instructions work on two 16-bit floats, or fold into their neighbours.
constexpr double kIssuedShare = 0.25;
/// For each weight, those that read it from shared memory.
constexpr double kReadInstructions = 0.8;
/// A row of a tile costs as much in memory as if it had these bytes more.
constexpr double kRowOverheadBytes = 16;
/// A scheduler with so many warps issues at half its rate.
constexpr double kHalfRateWarps = 0.7;

bool fits(const DequantisingProblem &p, const Tiling &t,
          const Machine &machine) {
  constexpr double kLeastSlots = 3, kSpareBytes = 6.0 * hw::kSwizzleAlignment;
  int64_t registers =
      tile::shareRegisters(t.grid.threads(), t.residents).consumer;
  double slot =
      times(t.k) * (times(p.matmuls, t.rows, p.bytes) + times(t.cols, 2));
  return t.k / 4 + p.matmuls * t.cols / 2 + tile::kSpareRegisters <=
             registers &&
         times(kLeastSlots * slot + kSpareBytes, t.residents) <=
             times(hw::getTarget(*machine.gpu)
                       .memory(hw::Space::Shared)
                       .capacity);
}

double microsecondsOf(const DequantisingProblem &p, const Tiling &t,
                      const Machine &machine) {
  MatmulCosts c;
  double blocks =
      times(p.batches, divideCeilSigned(p.weightRows, t.rows), t.parts);
  double steps = times(divideCeilSigned(divideCeilSigned(p.k, t.k), t.parts));
  double busiest = std::ceil(blocks / times(machine.multiprocessors));
  double residents = std::min(busiest, times(t.residents));
  double weights = busiest * steps * times(p.matmuls, t.rows, t.k);
  // A block's warp groups wait at the same times, and so hide less for each
  // other than those of different blocks.
  double warps = residents * std::sqrt(times(t.rows / hw::kWarpGroupRows));
  double computing = weights *
                     ((kIssuedShare * p.instructions + kReadInstructions) /
                          RowCosts().issueRate +
                      times(2, t.cols) / c.warpGroupRate / warps) *
                     (1 + kHalfRateWarps / warps);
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
  return c.launch * std::ceil(busiest / residents) / 2 +
         std::pow(std::pow(computing, 4) + std::pow(reading, 4), 0.25) +
         (t.parts > 1 ? folding : 0);
}

} // namespace

std::vector<Tiling> rankTilings(const DequantisingProblem &p,
                                const Machine &machine) {
  std::vector<Tiling> all;
  if (!machine.gpu || !hw::featuresOf(*machine.gpu).hasWgmma)
    return all;
  Tiling t = {.cols = divideCeilSigned(p.tokens, kLeastCols) * kLeastCols,
              .prefetches = true};
  t.grid.run = hw::kVectorBytes;
  // A step takes at least a line of each row's weights.
  for (t.k = powerUpTo(1.5 * hw::kLineBytes / p.bytes, 64, 256); t.k <= 256;
       t.k *= 2)
    for (int64_t groups : {1, 2, 4})
      for (t.residents = 1; t.residents * groups <= 4 && t.residents < 4;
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
            t.microseconds = microsecondsOf(p, t, machine);
            all.push_back(t);
          }
      }
  std::ranges::stable_sort(all, {}, &Tiling::microseconds);
  return all;
}

} // namespace tilewright::graph
