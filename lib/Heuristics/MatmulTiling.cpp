//===- MatmulTiling.cpp - From a matmul's extents to its tiles ------------===//
//
// This lists the tilings that can be built, and MatmulModel.h ranks them.
//
//===----------------------------------------------------------------------===//

#include "Extents.h"
#include "tilewright/Heuristics/MatmulModel.h"

#include "llvm/ADT/SetVector.h"

#include <cmath>

namespace tilewright::graph {
namespace {

/// A matmul with a side of at most this is bound by memory.
constexpr int64_t kThin = 64;
/// Every tile's sides are multiples of this.
constexpr int64_t kLeastSide = 16;

bool isPower(int64_t n) { return std::has_single_bit<uint64_t>(n); }

Tiling tileForCPU(const MatmulProblem &p) {
  constexpr int64_t kSide = 128;
  return {.rows = std::min(ceilPower(p.m), kSide),
          .cols = std::min(ceilPower(p.n), p.m > kThin ? kSide : kThin),
          .k = std::clamp(ceilPower(p.k), kLeastK, 2 * kSide)};
}

class Lister {
public:
  Lister(const MatmulProblem &p, const Machine &machine)
      : p(p), machine(machine), bits(p.alignment.elementBits),
        line(hw::kLineBits / bits) {}

  std::vector<Tiling> run();

private:
  // Each chooses some more of the tiling, in every way that is worth it.
  void addSteps(Tiling t);
  void addResidents(Tiling t, bool isWide);
  void addParts(Tiling t, bool isWide);
  void add(Tiling t) {
    t.microseconds = predictMicroseconds(p, t, machine);
    all.push_back(t);
  }

  const MatmulProblem &p;
  const Machine &machine;
  int64_t bits, line;
  std::vector<Tiling> all;
};

std::vector<Tiling> Lister::run() {
  Tiling t = {.prefetches = true, .residents = 1};
  t.grid.run = hw::kVectorBits / bits;
  t.peels = p.m <= kThin && p.n > 2 * kThin && p.k >= 4 * line &&
            p.alignment.mayPeel && p.alignment.start < t.grid.run;
  if (t.peels)
    t.phases = t.grid.run / std::min(p.alignment.pitch, t.grid.run);
  int64_t n = divideCeilSigned(p.n, t.phases);
  // A side that needs no fewer tiles than the one before only adds padding.
  auto helps = [](int64_t extent, int64_t side, int64_t before) {
    return !before ||
           divideCeilSigned(extent, side) < divideCeilSigned(extent, before);
  };
  int64_t fewerRows = 0;
  for (int64_t rows : {16, 32, 64, 128, 192, 256}) {
    t.rows = rows;
    if (!helps(p.m, rows, std::exchange(fewerRows, rows)))
      continue;
    for (t.cols = kLeastSide; t.cols <= hw::kWarpGroupCols;
         t.cols += kLeastSide)
      if (helps(n, t.cols, t.cols - kLeastSide) ||
          (isPower(t.cols) && t.cols < 2 * n))
        addSteps(t);
  }
  return std::move(all);
}

void Lister::addSteps(Tiling t) {
  // What a thread may hold of the sums, and of operands that it loads itself.
  constexpr int64_t kMostSums = 64, kMostLoadedBytes = 256;
  // With less, a step's waits outweigh its work.
  constexpr int64_t kLeastStepBytes = 16 << 10;
  bool isAligned = p.left.isAligned && (p.right.isAligned || t.peels);
  t.k = line;
  bool isWide = usesWarpGroups(p, t, machine);
  t.grid.across = isWide ? t.rows / hw::kWarpGroupRows * hw::kWarpGroupSize
                         : tile::chooseThreads(t.rows * t.cols, true);
  // Warps share a tile by halving it, and so do the threads that load one.
  bool isEven = isPower(t.rows) && (isPower(t.cols) || t.cols % 32 == 0);
  if ((!isWide && (!isEven || p.matmuls * t.rows * t.cols >
                                  kMostSums * t.grid.threads())) ||
      (!isAligned && !(isPower(t.rows) && isPower(t.cols))))
    return;
  int64_t loaded = (p.left.isAligned ? 0 : t.rows) +
                   (p.right.isAligned || t.peels ? 0 : p.matmuls * t.cols);
  llvm::SmallVector<int64_t> steps;
  for (int64_t lines : {1, 2, 3, 4, 6, 8}) {
    t.k = lines * line;
    if (!isWide && lines == 1)
      t.k = std::min(t.k, std::max(ceilPower(p.k), kLeastK));
    // A tile's rows are K if it is not K-major, and a box has only so many.
    bool fits = t.k <= hw::kBoxRows || (p.left.isKMajor && p.right.isKMajor);
    if (!fits || slotsOf(p, t, machine) < (lines == 1 ? 2 : 3) ||
        loaded * t.k * bits / 8 > kMostLoadedBytes * t.grid.threads() ||
        (!steps.empty() && steps.back() >= p.k))
      break;
    if (isPower(lines) || (isAligned && p.k % t.k == 0))
      steps.push_back(t.k);
  }
  for (int64_t k : steps)
    if (t.k = k;
        !isAligned || k == steps.back() ||
        (t.rows + p.matmuls * t.cols) * k * bits / 8 >= kLeastStepBytes)
      addResidents(t, isWide);
}

void Lister::addResidents(Tiling t, bool isWide) {
  addParts(t, isWide);
  // Two blocks leave each thread half the registers.
  constexpr int64_t kMostSums = 64;
  t.residents = 2;
  if (hw::featuresOf(*machine.gpu).hasTMA &&
      t.grid.threads() == hw::kWarpGroupSize && p.left.isAligned &&
      p.right.isAligned && slotsOf(p, t, machine) >= 2 + isWide &&
      p.matmuls * t.rows * t.cols <= kMostSums * t.grid.threads())
    addParts(t, isWide);
}

void Lister::addParts(Tiling t, bool isWide) {
  constexpr double kMostParts = 256;
  add(t);
  // The tiles that fill up a cluster must be masked, so they must be there
  // already or be among those that vary.
  if (isWide && p.left.isAligned && p.right.isAligned && t.residents == 1 &&
      hw::featuresOf(*machine.gpu).clusterBlocks > 1) {
    Tiling down = t, across = t;
    down.clusterRows = across.clusterCols = 2;
    for (const Tiling &paired : {down, across})
      if (tilesOf(p, paired) == tilesOf(p, t))
        add(paired);
  }
  double each = times(machine.multiprocessors, t.residents) / tilesOf(p, t);
  double steps = times(divideCeilSigned(p.k, t.k), p.otherK);
  llvm::SmallSetVector<int64_t, 8> counts;
  for (double waves : {0.5, 0.75, 1.0, 2.0, 3.0}) {
    double most = std::floor(std::min({waves * each, steps / 2, kMostParts}));
    // No more than the longest part's steps need.
    if (most > 1)
      counts.insert(countOf(std::ceil(steps / std::ceil(steps / most))));
  }
  for (int64_t parts : counts) {
    t.parts = parts;
    add(t);
  }
}

} // namespace

std::vector<Tiling> rankTilings(const MatmulProblem &problem,
                                const Machine &machine) {
  constexpr size_t kMostKept = 128;
  if (!machine.gpu)
    return {tileForCPU(problem)};
  MatmulProblem p = problem;
  for (int64_t *extent : {&p.m, &p.n, &p.k, &p.batches, &p.otherK, &p.leastM})
    *extent = std::max<int64_t>(*extent, 1);
  std::vector<Tiling> all = Lister(p, machine).run();
  std::ranges::stable_sort(all, {}, &Tiling::microseconds);
  all.resize(std::min(all.size(), kMostKept));
  return all;
}

} // namespace tilewright::graph
