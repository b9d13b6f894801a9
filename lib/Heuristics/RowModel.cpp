//===- RowModel.cpp - How long a pointwise nest or a reduction takes ------===//

#include "tilewright/Heuristics/RowModel.h"
#include "Extents.h"
#include "tilewright/Heuristics/Folding.h"

#include <cmath>

namespace tilewright::graph {
namespace {

constexpr int64_t kRegisterBytes = 4;
/// Registers are given to a thread in multiples of this.
constexpr int64_t kRegisterUnit = 8;
/// By how much the estimate of a thread's registers is usually wrong.
constexpr double kRegisterError = 0.2;
/// The microseconds that memory idles between two kernels, unless the second
/// loads its weights meanwhile. It is not fitted, since tilings are timed on
/// their own, but taken from the steps of whole decoders.
constexpr double kGapBetweenKernels = 3;

double real(int64_t n) { return static_cast<double>(n); }
double steps(int64_t power) {
  return std::countr_zero(static_cast<uint64_t>(power));
}

/// Like a maximum, but 26% more if two are equal.
template <typename... Times>
double slowestOf(Times... times) {
  return std::cbrt(((times * times * times) + ...));
}

/// One thread's part of a tile, and how the threads meet to reduce it.
struct ThreadShare {
  ThreadShare(const Problem &p, const Tiling &t)
      : rows(t.rows / t.grid.down), cols(t.cols / t.grid.across),
        threads(t.grid.threads() / t.span),
        lanesAcross(std::min<int64_t>(t.grid.across, hw::kWarpSize)) {
    int64_t lanesDown = hw::kWarpSize / lanesAcross;
    results = (p.reducesRows ? 1 : rows) * (p.reducesCols ? 1 : cols);
    if (p.reducesCols)
      meet(lanesAcross, t.grid.across / lanesAcross);
    if (p.reducesRows)
      meet(lanesDown, t.grid.down / lanesDown);
  }
  void meet(int64_t lanes, int64_t warps) {
    int64_t each = warps > 1 ? tile::partialsForEachLane(warps, lanes) : 0;
    shuffles += steps(lanes) + (each ? steps(warps / each) : 0);
    barriers += warps > 1;
    folded += each * results;
    partials *= warps;
  }

  int64_t rows, cols, threads, lanesAcross;
  /// Of one reduction: the results that the thread has, the partial ones that
  /// it folds in all, and the warps that give one for each result.
  int64_t results = 1, folded = 0, partials = 1;
  double shuffles = 0, barriers = 0;
};

bool loops(const Problem &p, const Tiling &t) {
  return p.crossReductions || (p.levels && !t.isPersistent);
}

/// For each element. The CUDA compiler merges shared instructions only where it
/// sees that a run is aligned.
double instructionsOf(const Effort &effort, const Problem &p, const Tiling &t) {
  int64_t aligned = t.peels ? t.grid.run : p.alignment.start;
  int64_t sharers = std::min({Effort::kSharers, t.grid.run, aligned});
  return effort.instructions + effort.sharedInstructions / real(sharers);
}

double registersOf(const Problem &p, const Tiling &t, const RowCosts &c) {
  ThreadShare share(p, t);
  double elements = times(share.rows, share.cols);
  double stored = elements * real(p.eachElement.storedBytes),
         shared = times(share.cols, p.eachCol.loadedBytes);
  return c.spareRegisters + c.heldRegisters * real(heldRegistersOf(p, t)) +
         c.passingRegisters * (stored + shared) / kRegisterBytes +
         elements * (c.workingRegisters *
                         std::sqrt(1 + instructionsOf(p.eachElement, p, t)) +
                     (t.peels ? c.peelRegisters : 0) +
                     (p.crossReductions ? c.crossRegisters : 0));
}

int64_t residentsWith(double registers, const Problem &p, const Tiling &t,
                      const Machine &machine) {
  if (t.residents)
    return t.residents;
  int64_t threads = t.grid.threads() / t.span;
  int64_t rounded =
      kRegisterUnit * countOf(std::ceil(registers / kRegisterUnit));
  int64_t shared =
      hw::getTarget(*machine.gpu).memory(hw::Space::Shared).capacity;
  return std::max<int64_t>(
      std::min<int64_t>({hw::kRegisters / threads / rounded,
                         hw::kResidentThreads / threads, hw::kResidentBlocks,
                         shared / std::max<int64_t>(sharedBytesOf(p, t), 1)}),
      1);
}

class Model {
public:
  Model(const Problem &problem, const Tiling &tiling, const Machine &machine,
        const RowCosts &costs);

  double microseconds() const;

private:
  /// The instructions that move one kind of position, of which a thread has
  /// `rows` by `cols`.
  double accessing(const Effort &effort, int64_t rows, int64_t cols) const;
  double instructions() const;
  /// A thread's waits in all, other than for its own instructions.
  double waits() const;
  /// What a block's accesses look up in L1.
  double lines() const;
  /// The lanes whose runs follow each other in memory.
  int64_t together() const {
    return t.grid.across * t.grid.run >= p.cols ? hw::kWarpSize
                                                : share.lanesAcross;
  }
  /// The accesses of each element that move it alone, though it has neighbours.
  /// Peeling aligns only the rows whose starts are known.
  int64_t narrowLoads() const {
    return p.gathersRows && t.rows > 1 &&
           (isUnaligned || (t.peels && p.shiftedLoads));
  }
  int64_t narrowStores() const {
    return std::max<int64_t>(p.shiftedStores,
                             isUnaligned && p.eachElement.storedBytes);
  }
  /// Of so many `bytes` that a warp's narrow access touches: how many it takes
  /// for each element.
  double scattered(double bytes) const {
    double apart = times(t.grid.run, p.alignment.elementBits) / CHAR_BIT;
    return std::min(std::max(apart / bytes, 1 / real(share.lanesAcross)), 1.0);
  }
  /// How often each sector is touched, since a run of several accesses leaves
  /// gaps in each.
  double gaps(const Effort &effort) const {
    double widest = std::max(real(effort.bytes()) /
                                 real(std::max<int64_t>(effort.accesses, 1)),
                             real(p.alignment.elementBits) / CHAR_BIT);
    return std::max(real(t.grid.run) * widest / hw::kVectorBytes, 1.0);
  }
  /// What a block's reads and writes of memory cost, if they are narrow.
  double rowOverhead() const;
  /// What a block leaves for the second kernel.
  double partialBytes() const;
  /// What passes through L2 besides the bytes of a block's `elements`.
  double extraCachedBytes(double elements) const;

  const Problem &p;
  const Tiling &t;
  const Machine &machine;
  const RowCosts &c;
  ThreadShare share;
  double multiprocessors, blocks;
  /// Of a block's loop, and the times that it is run and that its threads meet.
  double iterations, passes, meetings;
  Effort again;
  bool isUnaligned;
};

Model::Model(const Problem &problem, const Tiling &tiling,
             const Machine &machine, const RowCosts &costs)
    : p(problem), t(tiling), machine(machine), c(costs), share(p, t),
      multiprocessors(real(machine.multiprocessors)),
      blocks(keptTilesOf(p, t) * times(t.parts, t.span)),
      iterations(std::ceil(reducedTilesOf(p, t) / real(t.parts))),
      passes(t.isPersistent ? 1 : real(p.passes)),
      meetings(p.crossReductions ? iterations : 1),
      again(t.isPersistent ? Effort() : p.again),
      isUnaligned(!t.peels && p.alignment.start < t.grid.run) {
  if (t.span > 1)
    multiprocessors /= 1 + c.clusterIdleness * real(t.span);
}

double Model::accessing(const Effort &effort, int64_t rows,
                        int64_t cols) const {
  int64_t run = std::min(t.grid.run, cols);
  double eachRun = std::max(real(effort.accesses),
                            times(run, effort.bytes()) / hw::kVectorBytes);
  return real(rows) * (c.rowInstructions * real(effort.accesses) +
                       c.accessInstructions * eachRun * real(cols / run));
}

double Model::instructions() const {
  int64_t rows = share.rows, cols = share.cols;
  double elements = times(rows, cols), runs = elements / real(t.grid.run);
  double step =
      elements *
          (instructionsOf(p.eachElement, p, t) + instructionsOf(again, p, t)) +
      accessing(p.eachElement, rows, cols) + accessing(again, rows, cols) +
      elements * c.transposeInstructions * real(p.transposed) +
      (elements - runs) * c.accessInstructions * real(p.strided);
  if (t.grid.run > 1) {
    int64_t shifted =
        isUnaligned ? p.eachElement.accesses + again.accesses : p.shiftedLoads;
    step += runs * c.shiftInstructions * real(shifted) +
            elements * c.accessInstructions * real(narrowStores());
  }
  // With several rows, each has an address of its own, and no words are
  // shifted.
  if (p.gathersRows && t.rows > 1)
    step += c.gatherInstructions * (narrowLoads() ? elements : runs);
  double ofCols = real(cols) * instructionsOf(p.eachCol, p, t) +
                  accessing(p.eachCol, 1, cols);
  if (t.peels)
    ofCols += c.peelInstructions * real(cols / t.grid.run) *
              real(p.eachElement.accesses + p.eachCol.accesses);
  double ofRows =
      real(rows) * p.eachRow.instructions + accessing(p.eachRow, rows, 1);
  double folding =
      real(p.reductions) *
      (real(share.results) * share.shuffles * c.shuffleInstructions +
       2 * real(share.folded) + share.barriers * times(share.results, t.span));
  // What does not change in a loop is made before it.
  return c.startInstructions + iterations * step +
         (loops(p, t) ? iterations * passes * c.loopInstructions : 0) +
         ofCols * (p.reducesCols && !p.crossReductions ? iterations : 1) +
         ofRows * (p.reducesRows || p.crossReductions ? iterations : 1) +
         meetings * folding;
}

double Model::waits() const {
  double barrier =
      c.barrierLatency + c.warpLatency * real(share.threads) / hw::kWarpSize;
  double meeting =
      share.shuffles * c.shuffleLatency +
      share.barriers * (barrier + (t.span > 1 ? c.clusterLatency : 0));
  bool loadsLate = t.isPersistent && p.revisits && p.eachCol.loadedBytes &&
                   !t.loadsEarly && !p.crossReductions;
  return c.loadLatency * (1 + p.gathersRows) +
         c.loopLatency * (iterations - 1) *
             (t.prefetches ? c.prefetchedShare : 1) +
         c.reloadLatency * (passes - 1) * iterations *
             (t.prefetches ? c.prefetchedShare : 1) +
         c.cachedLatency * loadsLate +
         (p.transposed ? iterations * passes * barrier : 0) +
         meetings * real(p.levels) * meeting;
}

double Model::lines() const {
  double run = real(t.grid.run),
         elements = times(share.rows, share.cols, share.threads);
  // A warp's access looks up each line that it touches, and at least one for
  // each of its rows, unless those follow each other.
  auto eachElement = [&](const Effort &effort) {
    return gaps(effort) *
           std::max(real(effort.bytes()) / hw::kLineBytes,
                    real(effort.accesses) / (run * real(together())));
  };
  double apart = std::min(run * real(p.strideBytes) / hw::kLineBytes, 1.0);
  double ofNarrow =
      real(narrowLoads() + narrowStores()) * scattered(hw::kLineBytes);
  return iterations * elements *
         (eachElement(p.eachElement) + eachElement(again) +
          eachElement(p.eachCol) / real(share.rows) + real(p.strided) * apart +
          ofNarrow + real(p.transposed) / hw::kWarpSize);
}

double Model::rowOverhead() const {
  double bytes = real(p.alignment.elementBits) / 8;
  auto of = [&](int64_t inTile, int64_t extent) {
    return inTile >= extent ? 0 : c.rowOverheadBytes / (real(inTile) * bytes);
  };
  double turned = real(p.transposedBytes) /
                  real(std::max<int64_t>(p.eachElement.bytes(), 1));
  return 1 + c.requestBytes / (times(together(), t.grid.run) * bytes) +
         (1 - turned) * of(t.cols, p.cols) + turned * of(t.rows, p.rows);
}

double Model::partialBytes() const {
  if (t.parts == 1)
    return 0;
  return times(std::max<int64_t>(p.crossReductions, 1), kRegisterBytes,
               p.reducesRows || p.crossReductions ? 1 : t.rows,
               p.reducesCols && !p.crossReductions ? 1 : t.cols) /
         real(t.span);
}

double Model::extraCachedBytes(double elements) const {
  double shared = times(share.cols, share.threads, p.eachCol.loadedBytes) *
                  (p.reducesCols && !p.crossReductions ? iterations : 1);
  // L1 passes each store on as whole sectors.
  double partial =
      real(narrowStores()) * scattered(hw::kSectorBytes) * hw::kSectorBytes +
      real(p.eachElement.storedBytes) * (gaps(p.eachElement) - 1);
  return c.sharedMisses * shared + c.partialStores * elements * partial;
}

double Model::microseconds() const {
  // All of these are for one block.
  double elements = times(p.rows, p.cols, p.otherKept, p.otherReduced) / blocks;
  double stored =
      std::min(elements * real(p.eachElement.storedBytes), p.bytes / blocks);
  double reloaded = elements * real(again.loadedBytes);
  double cached = elements * real(p.eachElement.bytes()) + reloaded +
                  partialBytes() + extraCachedBytes(elements);
  double own = instructions();
  // Long code misses the instruction cache, and has few warps to hide that.
  double issue = own * (1 + own / iterations / c.codeInstructions) *
                 real(share.threads) / c.issueRate;
  double port = std::max(cached / c.multiprocessorRate, lines() / c.lineRate);
  // A block that loads nothing ahead moves bytes and computes in turn.
  double computing = slowestOf(own * c.instructionLatency, issue);
  double chain =
      waits() + (t.prefetches ? slowestOf(computing, port) : computing + port);
  // A cluster waits for its slowest block, and for room in several
  // multiprocessors at once.
  chain *= 1 + c.clusterSkew * steps(t.span);
  double start = t.span > 1 ? c.clusteredBlockStart : c.blockStart;
  double overhead = rowOverhead();

  auto wave = [&](double count) {
    double crowding =
        count * elements * real(p.eachElement.bytes()) / c.cacheBytes;
    double misses = 1 - 1 / (1 + crowding * crowding * crowding);
    double memory =
        overhead *
        ((p.bytes / blocks - stored + misses * reloaded) / c.readRate +
         stored / c.writeRate);
    double busiest = std::ceil(count / multiprocessors);
    return slowestOf(chain, count * std::max(memory, cached / c.cacheRate),
                     busiest * issue, busiest * port, count * start);
  };
  auto waves = [&](double registers) {
    double full =
        multiprocessors * real(residentsWith(registers, p, t, machine));
    double whole = std::floor(blocks / full), rest = blocks - whole * full;
    double spilled = std::max(registers / real(mostRegistersOf(t)) - 1, 0.0);
    return ((whole ? whole * wave(full) : 0) + (rest ? wave(rest) : 0)) *
           (1 + c.spillCost * spilled);
  };
  // How many registers the CUDA compiler will take is only roughly known.
  double registers = registersOf(p, t, c);
  double lateShare = p.streamsWeights && loops(p, t)
                         ? 1 - (t.prefetches ? 1 / iterations : 0)
                         : 0;
  return c.launch + (t.span > 1 ? c.clusterLaunch : 0) +
         lateShare * kGapBetweenKernels + c.fillShare * chain / iterations +
         (waves(registers * (1 - kRegisterError)) + waves(registers) +
          waves(registers * (1 + kRegisterError))) /
             3 +
         (t.parts > 1 ? c.secondKernel + blocks * partialBytes() / c.cacheRate +
                            (p.reducesCols && !p.crossReductions
                                 ? 0
                                 : real(t.parts) * c.eachPart)
                      : 0);
}

} // namespace

int64_t runsOf(const Problem &p, const Tiling &t) {
  return divideCeilSigned(p.cols + (t.peels ? t.grid.run - 1 : 0), t.grid.run);
}

static double tilesDown(const Problem &p, const Tiling &t) {
  return times(t.phases, divideCeilSigned(p.rows, t.phases * t.rows));
}
static double tilesAcross(const Problem &p, const Tiling &t) {
  return real(divideCeilSigned(runsOf(p, t) * t.grid.run, t.cols));
}

double keptTilesOf(const Problem &p, const Tiling &t) {
  if (p.crossReductions)
    return 1;
  return times(p.otherKept, p.reducesRows ? 1 : tilesDown(p, t),
               p.reducesCols ? 1 : tilesAcross(p, t));
}

double reducedTilesOf(const Problem &p, const Tiling &t) {
  if (p.crossReductions)
    return times(p.otherKept, tilesDown(p, t));
  return times(p.otherReduced, p.reducesRows ? tilesDown(p, t) : 1,
               p.reducesCols ? tilesAcross(p, t) : 1);
}

int64_t heldRegistersOf(const Problem &p, const Tiling &t) {
  ThreadShare share(p, t);
  int64_t kept = 0;
  if (t.isPersistent)
    for (const PersistentBuffer &buffer : p.buffers)
      kept += (buffer.hasRows ? share.rows : 1) *
              (buffer.hasCols ? share.cols : 1) * buffer.elementBits / 8;
  int64_t loaded = share.rows * share.cols * p.eachElement.loadedBytes;
  int64_t ahead = (t.prefetches ? loaded : 0) +
                  (t.loadsEarly ? share.cols * p.eachCol.loadedBytes : 0);
  int64_t sums = p.crossReductions ? p.crossReductions * share.cols
                 : loops(p, t)     ? p.reductions * share.results
                                   : 0;
  return divideCeilSigned(std::max(kept, loaded) + ahead, kRegisterBytes) +
         sums;
}

int64_t foldedByThread(const Problem &p, const Tiling &t) {
  return ThreadShare(p, t).folded;
}

int64_t sharedBytesOf(const Problem &p, const Tiling &t) {
  ThreadShare share(p, t);
  int64_t results = (p.reducesRows ? 1 : t.rows) * (p.reducesCols ? 1 : t.cols);
  return t.rows * t.cols * p.transposedBytes +
         (share.partials > 1
              ? p.reductions * share.partials * results * kRegisterBytes
              : 0);
}

int64_t mostRegistersOf(const Tiling &t) {
  int64_t threads =
      t.grid.threads() / t.span * std::max<int64_t>(t.residents, 1);
  return std::min<int64_t>(hw::kThreadRegisters, hw::kRegisters / threads);
}

int64_t residentsOf(const Problem &p, const Tiling &t, const Machine &machine) {
  return residentsWith(registersOf(p, t, {}) * (1 + kRegisterError), p, t,
                       machine);
}

double predictMicroseconds(const Problem &problem, const Tiling &tiling,
                           const Machine &machine, const RowCosts &costs) {
  return Model(problem, tiling, machine, costs).microseconds();
}

} // namespace tilewright::graph
