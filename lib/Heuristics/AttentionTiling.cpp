//===- AttentionTiling.cpp - Tiles for attention --------------------------===//

#include "tilewright/Heuristics/AttentionTiling.h"

#include "Extents.h"
#include "tilewright/Heuristics/MatmulModel.h"
#include "tilewright/Heuristics/Registers.h"
#include "tilewright/Heuristics/RowModel.h"

#include <cmath>

namespace tilewright::graph {
namespace {

constexpr int64_t kLeastSide = 16, kLongestKey = 1024, kMostParts = 64;

/// In microseconds: from a block's start to its first step and from its last to
/// its end; what a step waits for with `wgmma` and with `mma.sync`, and what of
/// that no other block hides; and the kernel that folds parts, and each of
/// those.
constexpr double kBlockLatency = 2.5, kWarpGroupLatency = 0.15,
                 kWarpLatency = 0.45, kStepLatency = 0.1, kFoldLatency = 1.2,
                 kPartLatency = 0.035;
/// The issue slots of one score's share of the softmax, and the share of those
/// that other warps' matmuls do not hide.
constexpr double kSoftmaxInstructions = 9, kExposed = 0.75;
/// The share of the keys that a mask is taken to leave, and what a step at its
/// edge counts for.
constexpr double kUnmasked = 0.5, kEdgeSteps = 1.5;

int64_t roundUp(int64_t n, int64_t unit) {
  return std::max<int64_t>(divideCeilSigned(n, unit), 1) * unit;
}

/// Whole lines can be swizzled, and so loaded by TMA.
int64_t unitOf(const AttentionProblem &p, const Machine &machine) {
  return machine.gpu && hw::featuresOf(*machine.gpu).hasTMA
             ? hw::kLineBits / p.elementBits
             : kLeastSide;
}

class Lister {
public:
  Lister(const AttentionProblem &p, const Machine &machine)
      : p(p), machine(machine), depth(paddedDepthOf(p, machine)) {}
  std::vector<Tiling> run() &&;

private:
  bool isWide() const {
    return hw::featuresOf(*machine.gpu).hasWgmma && p.elementBits == 16 &&
           t.rows % hw::kWarpGroupRows == 0 && t.k % hw::kWarpGroupRows == 0;
  }
  double tiles() const {
    return times(p.batches, divideCeilSigned(p.rows, t.rows),
                 divideCeilSigned(p.cols, t.cols));
  }
  double steps() const {
    double all = times(p.keys / p.run, divideCeilSigned(p.run, t.k));
    return p.isMasked ? kUnmasked * all +
                            kEdgeSteps * times(divideCeilSigned(t.rows, t.k))
                      : all;
  }
  bool fits() const;
  double microseconds() const;
  void addParts();

  const AttentionProblem &p;
  const Machine &machine;
  int64_t depth;
  Tiling t = {.prefetches = true};
  std::vector<Tiling> all;
};

bool Lister::fits() const {
  // What each ring is aligned to.
  constexpr int64_t kSpareBytes = int64_t(6) * hw::kSwizzleAlignment;
  int64_t threads = t.grid.threads();
  tile::RegisterShares shares = tile::shareRegisters(threads, t.residents);
  int64_t registers = isWide() ? shares.consumer : shares.each;
  int64_t held = t.rows * (t.cols + (isWide() ? 5 : 10) * t.k / 4) / threads;
  // The queries, two steps' keys and values, and weights that change threads.
  int64_t elements = t.rows * depth + 2 * t.k * (depth + t.cols) +
                     (isWide() ? 0 : t.rows * t.k);
  return held + tile::kSpareRegisters <=
             std::min<int64_t>(registers, hw::kThreadRegisters) &&
         elements * p.elementBits / 8 + kSpareBytes <=
             hw::getTarget(*machine.gpu).memory(hw::Space::Shared).capacity /
                 t.residents;
}

double Lister::microseconds() const {
  MatmulCosts c;
  double bytes = times(p.elementBits) / 8,
         chip = times(machine.multiprocessors);
  double blocks = tiles() * times(t.parts), scores = times(t.rows, t.k);
  double residents = std::min(std::ceil(blocks / chip), times(t.residents));
  double multiplying = scores * times(depth + t.cols) * bytes *
                       (bytes == 4 ? c.splitCost : 1) /
                       (isWide() ? c.warpGroupRate : c.warpRate);
  double weighing =
      scores * (kSoftmaxInstructions + p.instructions) / RowCosts().issueRate;
  // One warp group does the two in turn. Others overlap with it.
  double groups = isWide() ? times(t.rows / hw::kWarpGroupRows) : 1;
  double step =
      std::max(residents * (multiplying + kExposed * weighing + kStepLatency),
               (multiplying + weighing) / groups +
                   (isWide() ? kWarpGroupLatency : kWarpLatency));
  double waves = std::max(blocks / (chip * times(t.residents)), 1.0);
  // Blocks of unequal lengths do not end together.
  if (!p.isMasked)
    waves = std::ceil(waves);
  double start = kBlockLatency * (1 + (waves - 1) / residents);
  double each = std::ceil(steps() / times(t.parts));
  double moved =
      times(p.batches, p.keys) * (p.isMasked ? kUnmasked : 1) *
      (times(p.depth + p.cols) * bytes + (p.depth ? 0 : times(p.rows, 4)));
  double reading = std::max(moved / c.memoryRate,
                            each * times(t.k, p.depth + t.cols) * bytes /
                                hw::kGPURates.multiprocessorBytes);
  double folding = kFoldLatency + kPartLatency * times(t.parts) +
                   times(p.batches, p.rows, p.cols, t.parts, 4) / c.foldRate;
  return start +
         std::cbrt(std::pow(waves * each * step, 3) + std::pow(reading, 3)) +
         (t.parts > 1 ? folding : 0);
}

void Lister::addParts() {
  double room = times(machine.multiprocessors, t.residents) / tiles();
  for (t.parts = 1;
       t.parts == 1 ||
       times(t.parts) <= std::min({2 * room, 2 * steps(), times(kMostParts)});
       t.parts *= 2) {
    t.microseconds = microseconds();
    all.push_back(t);
  }
}

std::vector<Tiling> Lister::run() && {
  t.grid.run = hw::kVectorBits / p.elementBits;
  int64_t unit = unitOf(p, machine);
  for (t.cols = roundUp(std::min<int64_t>(p.cols, hw::kWarpGroupCols), unit);
       all.empty() && t.cols >= unit; t.cols = t.cols / 2 / unit * unit)
    for (int64_t rows : {16, 32, 64, 128})
      for (int64_t keys : {16, 32, 64, 128})
        for (int64_t residents : {1, 2, 3}) {
          std::tie(t.rows, t.k, t.residents) =
              std::tuple(rows, keys, residents);
          if ((rows > kLeastSide && rows >= 2 * p.rows) ||
              (keys > kLeastSide && keys >= 2 * p.run) ||
              (!isWide() && rows > hw::kWarpGroupRows))
            continue;
          t.grid.across = hw::kWarpGroupSize *
                          std::max<int64_t>(rows / hw::kWarpGroupRows, 1);
          if (fits())
            addParts();
        }
  std::ranges::stable_sort(all, {}, &Tiling::microseconds);
  return std::move(all);
}

} // namespace

int64_t paddedDepthOf(const AttentionProblem &p, const Machine &machine) {
  return p.depth ? roundUp(p.depth, unitOf(p, machine)) : 0;
}

std::vector<Tiling> rankTilings(const AttentionProblem &problem,
                                const Machine &machine) {
  AttentionProblem p = problem;
  for (int64_t *extent : {&p.rows, &p.keys, &p.batches, &p.cols, &p.run})
    *extent = std::max<int64_t>(*extent, 1);
  if (p.depth > kLongestKey)
    return {};
  if (machine.gpu)
    return Lister(p, machine).run();
  constexpr int64_t kRows = 64, kSide = 256;
  return {{.rows = std::clamp<int64_t>(ceilPower(p.rows), 2, kRows),
           .cols = roundUp(std::min(p.cols, kSide), kLeastSide),
           .k = std::clamp(ceilPower(p.run), kLeastSide, kSide)}};
}

} // namespace tilewright::graph
