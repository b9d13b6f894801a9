//===- MatmulModel.cpp - How long a tiled matmul takes --------------------===//

#include "tilewright/Heuristics/MatmulModel.h"
#include "Extents.h"

#include <cmath>

namespace tilewright::graph {
namespace {

/// The longest of some times that overlap, and more if others come close.
template <typename... Times>
double overlapped(Times... each) {
  double most = std::max({each...});
  auto square = [](double x) { return x * x; };
  double sum = (square(square(square(each / most))) + ...);
  return most * std::sqrt(std::sqrt(std::sqrt(sum)));
}

class Model {
public:
  Model(const MatmulProblem &p, const Tiling &t, const Machine &machine,
        const MatmulCosts &costs)
      : p(p), t(t), machine(machine), c(costs),
        isWide(usesWarpGroups(p, t, machine)),
        bytes(times(p.alignment.elementBits) / 8),
        steps(std::ceil(times(divideCeilSigned(p.k, t.k), p.otherK) /
                        times(t.parts))),
        blocks(tilesOf(p, t) * times(t.parts)),
        results(times(p.batches, p.m, p.n)) {}

  double total() const;

private:
  /// A multiprocessor's time for one step of each of its `residents`, while
  /// `active` blocks run.
  double step(double residents, double active) const;
  /// TMA's time for one step of an operand, whose tile has `side` of `extent`.
  double issue(MatmulOperand operand, int64_t side, int64_t extent) const;
  /// The time to issue the low boxes of the last tile, if it is partial.
  double edge(MatmulOperand operand, int64_t side, int64_t extent) const;
  double epilogue(double residents) const;
  double wave(double active) const;
  /// For each element of a tile, in the first kernel.
  double storedBytes() const {
    return times(t.parts > 1 ? 4 * p.matmuls : p.epilogue.storedBytes);
  }

  const MatmulProblem &p;
  const Tiling &t;
  const Machine &machine;
  const MatmulCosts &c;
  bool isWide;
  double bytes, steps, blocks, results;
};

double Model::issue(MatmulOperand operand, int64_t side, int64_t extent) const {
  double each = operand.isLineAligned ? 1 : c.straddleCost;
  double width = hw::kLineBytes / bytes, used = times(std::min(side, extent));
  if (operand.isKMajor)
    return used * times(t.k) / width * each / c.lineRate;
  // A tile that ends within a line makes the next start within one.
  bool isPadded = std::fmod(used, width) > 0;
  if (isPadded && side < extent)
    each = c.straddleCost;
  return times(t.k) *
         (std::floor(used / width) * each + (isPadded ? c.paddingCost : 0)) /
         c.lineRate;
}

double Model::edge(MatmulOperand operand, int64_t side, int64_t extent) const {
  int64_t low = hw::edgeBoxRows(side);
  int64_t boxes = divideCeilSigned(extent % side, low);
  if (!operand.isKMajor || !operand.isAligned || boxes * low == side)
    return 0;
  return times(boxes, t.k, bytes) / hw::kLineBytes * c.edgeBoxLatency;
}

double Model::step(double residents, double active) const {
  double left = times(t.rows, t.k, bytes),
         right = times(p.matmuls, t.cols, t.k, bytes);
  double flops = times(p.matmuls, t.rows, t.cols, t.k, bytes);
  if (bytes == 4 && !p.allowsTf32)
    flops *= c.splitCost;

  // Each instruction takes 32 bytes of K.
  double rounds = times(t.k, bytes) / hw::kSectorBytes, read = 0;
  double chain = c.stepLatency;
  if (isWide) {
    read = times(p.matmuls, left) + times(t.rows / hw::kWarpGroupRows, right);
    chain += rounds * times(p.matmuls) * c.warpGroupLatency;
  } else {
    auto [down, across] = tile::accumulatorLayout(
        *hw::findMma(hw::MmaInstruction::Warp, p.alignment.elementBits), t.rows,
        t.cols, t.grid.threads());
    auto weight = [&](MatmulOperand operand) {
      return bytes == 4 && !operand.isKMajor ? c.transposeCost : 1;
    };
    // `ldmatrix` reads the right operand's fragments in twos.
    double unused = 1 + times(across.count % 4) / times(across.count);
    read = times(p.matmuls, left, across.warps.size(), weight(p.left)) +
           times(right, down.warps.size(), weight(p.right), unused);
    chain += times(rounds, p.matmuls) *
             (c.roundLatency +
              c.fragmentLatency * times(down.count, across.count) / 4);
  }
  chain += c.boxLatency * times(t.k, bytes) / hw::kLineBytes;
  if (t.clusterRows * t.clusterCols > 1)
    chain += c.multicastLatency;

  double unaligned = (p.left.isAligned ? 0 : left) +
                     (p.right.isAligned || t.peels ? 0 : right);
  // What lies outside the matrix is not fetched.
  double fetched =
      left * std::min(1.0, times(p.m) / times(t.rows)) / times(t.clusterCols) +
      right / times(t.clusterRows);
  double issued =
      issue(p.left, t.rows, p.m) / times(t.clusterCols) +
      times(p.matmuls) * issue(p.right, t.cols, p.n) / times(t.clusterRows);
  // One wave waits for its slowest block. In more, those are a few of many.
  double edges =
      (edge(p.left, t.rows, p.m) / times(t.clusterCols) +
       times(p.matmuls) * edge(p.right, t.cols, p.n) / times(t.clusterRows)) *
      std::max(active / blocks, c.edgeShare);
  double work =
      overlapped(residents * flops / (isWide ? c.warpGroupRate : c.warpRate),
                 residents * (left + right + read) / c.sharedRate, chain);
  // A slot is loaded, and then held while it is used. Registers are one slot.
  double round = c.loadLatency + issued + work * (isWide ? c.heldSteps : 1);
  double busy =
      overlapped(work, active * (flops / c.chipRate + fetched / c.cacheRate),
                 residents * issued, edges > 0 ? edges + c.edgeLatency : 0,
                 round / times(unaligned > 0 ? 1 : slotsOf(p, t, machine)));
  return busy + residents * unaligned / c.unalignedRate;
}

double Model::epilogue(double residents) const {
  Epilogue e = t.parts > 1 ? Epilogue() : p.epilogue;
  double warps = residents * times(t.grid.threads() / hw::kWarpSize);
  double moved = times(e.loadedBytes) / c.epilogueLoadRate +
                 storedBytes() / c.epilogueStoreRate;
  double code =
      e.instructions * times(t.rows, t.cols) / times(t.grid.threads());
  double each = e.instructions / c.issueRate * (1 + c.halfRateWarps / warps) *
                    (1 + code / c.codeInstructions) +
                moved * (e.isAligned ? 1 : c.unalignedCost);
  return c.epilogueLatency + (e.loadedBytes ? c.epilogueLoadLatency : 0) +
         times(residents, t.rows, t.cols) * each;
}

double Model::wave(double active) const {
  double share = active / times(machine.multiprocessors);
  double residents = std::ceil(share);
  // Blocks that start early crowd onto the multiprocessors that have room.
  if (residents < times(t.residents) && t.parts == 1)
    residents += c.crowding * share * share;
  double moved = times(p.batches, p.k, p.otherK, bytes) *
                 (times(p.m) + times(p.matmuls, p.n));
  if (p.right.isKMajor && times(t.k, bytes) <= hw::kLineBytes && p.k > t.k)
    moved *= c.singleLineCost;
  if (t.parts == 1)
    moved += results * times(p.epilogue.loadedBytes + p.epilogue.storedBytes);
  double loop = steps * step(residents, active);
  double memory = moved * active / blocks / c.memoryRate;
  // Only a later wave's loads can go on during the epilogue.
  return active < blocks ? overlapped(loop + epilogue(residents), memory)
                         : overlapped(loop, memory) + epilogue(residents);
}

double Model::total() const {
  double most = times(machine.multiprocessors, t.residents);
  double whole = std::ceil(blocks / most) - 1;
  double last = std::clamp(blocks - whole * most, 1.0, most);
  double time = c.launch + wave(last) + (whole > 0 ? whole * wave(most) : 0);
  time +=
      results * times(t.parts) * storedBytes() * last / blocks / c.drainRate;
  // With PDL, a like kernel can start in the room that this one leaves.
  if (2 * blocks <= most)
    time -= std::min(t.parts > 1 ? c.earlyFold : c.earlyStart, c.launch / 2);
  if (t.clusterRows * t.clusterCols > 1)
    time += c.clusterStart;
  if (t.parts > 1)
    time += c.secondKernel +
            results * (times(t.parts) * storedBytes() / c.foldRate +
                       times(p.epilogue.loadedBytes + p.epilogue.storedBytes) /
                           c.memoryRate);
  return time;
}

} // namespace

bool usesWarpGroups(const MatmulProblem &p, const Tiling &t,
                    const Machine &machine) {
  int64_t bits = p.alignment.elementBits;
  return hw::featuresOf(*machine.gpu).hasWgmma && !t.peels &&
         (bits == 16 || p.allowsTf32) &&
         tile::suitsWarpGroups(t.rows, p.matmuls * t.cols, t.k, bits,
                               p.left.isKMajor, p.right.isKMajor);
}

double tilesOf(const MatmulProblem &p, const Tiling &t) {
  int64_t down = divideCeilSigned(p.m, t.rows * t.clusterRows);
  int64_t across = divideCeilSigned(p.n, t.cols * t.phases * t.clusterCols);
  return times(p.batches, down, t.clusterRows, across, t.phases, t.clusterCols);
}

int64_t slotsOf(const MatmulProblem &p, const Tiling &t,
                const Machine &machine) {
  // Each ring is aligned, and the driver keeps some bytes for each block.
  constexpr int64_t kSpareBytes = int64_t(4) * hw::kSwizzleAlignment;
  constexpr int64_t kMostSlots = 16;
  int64_t bits = p.alignment.elementBits, line = hw::kLineBits / bits;
  int64_t cols =
      p.right.isKMajor ? t.cols : divideCeilSigned(t.cols, line) * line;
  int64_t room =
      hw::getTarget(*machine.gpu).memory(hw::Space::Shared).capacity /
          t.residents -
      kSpareBytes;
  return std::min(room / ((t.rows + p.matmuls * cols) * t.k * bits / 8),
                  kMostSlots);
}

double predictMicroseconds(const MatmulProblem &problem, const Tiling &tiling,
                           const Machine &machine, const MatmulCosts &costs) {
  // If M is only bounded, these are the middles of the halves of its range.
  MatmulProblem likely = problem;
  int64_t quarter = (problem.m - problem.leastM) / 4;
  likely.m = problem.m - quarter;
  double time = Model(likely, tiling, machine, costs).total();
  if (quarter == 0)
    return time;
  likely.m = problem.leastM + quarter;
  return (time + Model(likely, tiling, machine, costs).total()) / 2;
}

} // namespace tilewright::graph
