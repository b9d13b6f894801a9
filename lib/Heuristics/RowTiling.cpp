//===- RowTiling.cpp - Tiles for pointwise nests and reductions -----------===//

#include "tilewright/Heuristics/RowTiling.h"
#include "Extents.h"
#include "tilewright/Heuristics/Split.h"

namespace tilewright::graph {
namespace {

/// The elements of a CPU's tile, a few of which fit in its first cache, and of
/// one that saves a second pass.
constexpr int64_t kCPUTile = 4096, kCPUPersistentTile = 16384;
/// A CPU's sums are split alike for any number of threads, and so are equal.
constexpr int64_t kCPUParts = 64;
/// A multiple of every vector's lanes.
constexpr int64_t kCPUVector = 16;
/// The threads that keep a multiprocessor's loads in flight.
constexpr int64_t kBusyThreads = 1024;
/// In a block whose warps meet, and in one whose warps need not.
constexpr int64_t kMeetingThreads = 256, kLeastThreads = 128;
/// The registers that a thread needs besides its persistent buffers.
constexpr int64_t kSpareRegisters = 24, kMostRegisters = 232;
/// A thread's code is unrolled over its elements.
constexpr int64_t kMostElements = 128;
/// Beyond this for each element, more in a thread only takes registers.
constexpr int64_t kHeavyArithmetic = 24;

/// A run is the neighbouring elements that one thread moves in one access. A
/// tile is `grid.down` by `grid.across` threads, each with some rows of some
/// runs.
class GPUTiler {
public:
  GPUTiler(const Problem &problem, const Machine &machine)
      : p(problem), multiprocessors(machine.multiprocessors) {}

  std::optional<Tiling> run();

private:
  void chooseRun(bool mayPeel);
  /// Takes each thread's share along both axes.
  void setTile(int64_t down, int64_t across, int64_t rowsEach,
               int64_t runsEach);
  /// The most threads along a row, up to `most`, of which few are idle.
  int64_t threadsAcross(int64_t most) const;
  /// How many runs it takes to move as much as one widest access, up to four.
  int64_t narrowness() const {
    return std::min<int64_t>(
        hw::kVectorBits / t.grid.run / p.alignment.elementBits, 4);
  }
  int64_t registers() const;
  bool fits() const;
  double blocks() const;
  double iterations() const;

  void tileElements();
  void tileTransposed();
  bool tileWholeRows();
  bool tileWholeColumns();
  void tileLongColumns();
  void split();

  const Problem &p;
  int64_t multiprocessors;
  Tiling t;
  /// The runs in a row, and the rows in a phase.
  int64_t runs = 1, rows = 1;
  /// How many runs each thread should have, for the chip to be just busy.
  double load = 0;
};

void GPUTiler::chooseRun(bool mayPeel) {
  const Alignment &alignment = p.alignment;
  int64_t run = std::min<int64_t>(
      {hw::kVectorBits / alignment.elementBits, 8, ceilPower(p.cols)});
  // In a short row, the edges would be most of the work.
  if (p.cols < 16 * run)
    run = std::min(run, alignment.start);
  t.grid.run = run;
  t.peels = mayPeel && alignment.mayPeel && alignment.start < run;
  t.phases = t.peels && p.rows > 1 ? run / std::min(alignment.pitch, run) : 1;
  runs = divideCeilSigned(p.cols + (t.peels ? run - 1 : 0), run);
  rows = divideCeilSigned(p.rows, t.phases);
  load = times(runs, p.rows, p.otherKept, p.otherReduced) /
         times(multiprocessors, kBusyThreads);
}

void GPUTiler::setTile(int64_t down, int64_t across, int64_t rowsEach,
                       int64_t runsEach) {
  // A block has whole warps.
  t.grid.down = std::min(down, ceilPower(rows));
  t.grid.across = std::max(across, hw::kWarpSize / t.grid.down);
  t.rows =
      t.grid.down * std::min(rowsEach, divideCeilSigned(rows, t.grid.down));
  t.cols = t.grid.across * t.grid.run *
           std::min(runsEach, divideCeilSigned(runs, t.grid.across));
}

int64_t GPUTiler::threadsAcross(int64_t most) const {
  int64_t across = std::min(most, ceilPower(runs));
  while (across > hw::kWarpSize &&
         times(divideCeilSigned(runs, across), across) > 1.1 * times(runs))
    across /= 2;
  return across;
}

int64_t GPUTiler::registers() const {
  int64_t total = p.crossReductions * t.cols / t.grid.across;
  for (const PersistentBuffer &buffer : p.buffers) {
    int64_t threads = (buffer.hasRows ? t.grid.down : 1) *
                      (buffer.hasCols ? t.grid.across : 1);
    total += divideCeilSigned(
        elementsOf(buffer, t) / threads * buffer.elementBits, 32);
  }
  int64_t loaded =
      divideCeilSigned(t.rows * t.cols / t.grid.threads() * p.movedBytes, 4);
  return std::max(total, loaded) + kSpareRegisters;
}

bool GPUTiler::fits() const {
  return registers() <=
         std::min(kMostRegisters, hw::kRegisters / t.grid.threads());
}

double GPUTiler::blocks() const {
  return times(p.otherKept,
               p.reducesRows ? 1 : t.phases * divideCeilSigned(rows, t.rows),
               p.reducesCols ? 1 : divideCeilSigned(runs * t.grid.run, t.cols));
}

double GPUTiler::iterations() const {
  return times(p.otherReduced,
               p.reducesRows ? t.phases * divideCeilSigned(rows, t.rows) : 1,
               p.reducesCols ? divideCeilSigned(runs * t.grid.run, t.cols) : 1);
}

void GPUTiler::tileElements() {
  bool reduces = p.reducesCols || p.reducesRows;
  // Rows share the work of shifting a vector. Long sums need more in flight.
  int64_t most = reduces || (t.peels && p.sharesCols) ? 4
                 : p.arithmetic > kHeavyArithmetic    ? 1
                 : p.sharesCols                       ? 4
                                                      : 2;
  if (p.movedBytes * t.grid.run > int64_t(8) * hw::kVectorBytes)
    most = std::max<int64_t>(most / 2, 1);
  int64_t each = powerUpTo(load, 1, most * narrowness());
  // With one block on each multiprocessor, a later pass finds its row cached.
  int64_t threads = p.revisits && runs / 4 >= hw::kBlockThreads
                        ? hw::kBlockThreads
                    : reduces ? kMeetingThreads
                              : kLeastThreads;
  int64_t across = threadsAcross(threads);
  if (p.gathersRows && runs >= hw::kWarpSize / 2)
    return setTile(1, across, 1, each);
  int64_t down = threads / across;
  bool wouldIdle = runs <= across || (!reduces && runs < 8 * across * each &&
                                      runs % (across * each));
  int64_t rowsEach = p.sharesCols || wouldIdle
                         ? powerUpTo(times(rows) / times(down), 1, each)
                         : 1;
  setTile(down, across, rowsEach, each / rowsEach);
}

void GPUTiler::tileTransposed() {
  // Tiles are square, so that each has one layout either way up.
  int64_t side = load < 4 ? 32 : 64;
  t.grid.run = std::min<int64_t>(
      {hw::kVectorBits / p.alignment.elementBits, side / 8, p.alignment.start});
  t.grid.across = side / t.grid.run;
  t.grid.down = std::min(side, kMeetingThreads / t.grid.across);
  t.rows = t.cols = side;
}

bool GPUTiler::tileWholeRows() {
  // More warps would spend longer at their barriers than they save.
  int64_t each =
      std::max(p.crossReductions ? 4 : powerUpTo(load, 1, 4 * narrowness()),
               powerUpTo(times(runs) / kMeetingThreads, 1, 4));
  int64_t across = ceilPower(divideCeilSigned(runs, each + each / 4));
  int64_t down = p.reducesRows ? ceilPower(rows) : 1;
  if (!p.reducesRows) {
    // Within a warp, a reduction needs no barrier.
    if (runs > 8 || narrowness() == 1)
      across =
          std::max(across, std::min<int64_t>(ceilPower(runs), hw::kWarpSize));
    if (!p.gathersRows)
      down = std::max<int64_t>(kLeastThreads / across, 1);
  }
  while (times(across, down) > hw::kBlockThreads)
    (down > 1 ? down : across) /= 2;
  // Two rows share the work on their edges.
  bool pairs = t.peels && load >= 8 && !p.crossReductions && !p.gathersRows;
  auto attempt = [&](int64_t rowThreads, int64_t colThreads) {
    int64_t runsEach = divideCeilSigned(runs, colThreads);
    int64_t rowsEach = p.reducesRows ? divideCeilSigned(rows, rowThreads)
                       : p.gathersRows
                           ? 1
                           : powerUpTo(times(each) / times(runsEach), 1, each);
    if (times(runsEach, rowsEach, t.grid.run) > kMostElements)
      return false;
    if (pairs && rowsEach == 1 && 2 * runsEach * t.grid.run <= kMostElements) {
      setTile(rowThreads, colThreads, 2, runsEach);
      if (fits() && registers() <= kMostRegisters / 2)
        return true;
    }
    setTile(rowThreads, colThreads, rowsEach, runsEach);
    return fits();
  };
  // More threads hold less each. Fewer have less to spare in all.
  return attempt(down, across) ||
         (down * across < hw::kBlockThreads && attempt(down, 2 * across)) ||
         (down * across == hw::kBlockThreads &&
          (down > 1 ? attempt(down / 2, across) : attempt(down, across / 2)));
}

bool GPUTiler::tileWholeColumns() {
  // A tile's rows are at least a sector wide.
  for (int64_t across : {16, 8, 4, 2}) {
    across = std::min(across, ceilPower(runs));
    int64_t down =
        std::min(ceilPower(divideCeilSigned(rows, powerUpTo(load, 1, 4))),
                 hw::kBlockThreads / 2 / across);
    if (times(divideCeilSigned(rows, down), t.grid.run) > kMostElements)
      continue;
    setTile(down,
            std::max(across, std::min(kLeastThreads / down, ceilPower(runs))),
            divideCeilSigned(rows, down), 1);
    if (fits() && (across <= 8 || blocks() >= times(multiprocessors)))
      return true;
  }
  return false;
}

void GPUTiler::tileLongColumns() {
  int64_t across = std::min<int64_t>(ceilPower(runs), hw::kWarpSize);
  // Narrower tiles make more blocks, and so can spare a second kernel.
  while (across > (p.maySplit ? 8 : 2) && load < 4 &&
         times(divideCeilSigned(runs, across), p.otherKept) <
             times(multiprocessors))
    across /= 2;
  setTile(kMeetingThreads / across, across, 4, 1);
}

void GPUTiler::split() {
  double bytes = times(iterations(), t.rows, t.cols, p.movedBytes);
  if (bytes > kLaunchBytes)
    t.parts = tile::chooseParts(
        {.mostParts = countOf(iterations()),
         .dividedBytes = bytes,
         .leastBytes = kLaunchBytes / 2,
         .takesAnyCount = true},
        blocks(), {multiprocessors, kBusyThreads / t.grid.threads()});
}

std::optional<Tiling> GPUTiler::run() {
  bool reduces = p.reducesRows || p.reducesCols || p.otherReduced > 1;
  // Rows that are folded together must start alike, and so need parts.
  chooseRun(!p.reducesRows && !p.transposes);
  if (!reduces) {
    p.transposes ? tileTransposed() : tileElements();
    return t;
  }

  bool mayPersist = p.isBounded && p.otherReduced == 1;
  if (p.crossReductions) {
    if (!mayPersist || !tileWholeRows())
      return std::nullopt;
    t.isPersistent = true;
    t.prefetches = blocks() > times(multiprocessors);
    // Prefetching doubles what a thread holds.
    t.residents = std::clamp<int64_t>(
        hw::kRegisters / t.grid.threads() /
            std::min(2 * registers(), kMostRegisters),
        1, std::max<int64_t>(kBusyThreads / t.grid.threads(), 1));
    t.prefetches &= registers() * 3 / 2 <= hw::kRegisters / t.grid.threads();
    // One block would take all the rows, so each tile of them may be a part.
    int64_t parts = tile::chooseParts(
        {.mostParts = countOf(blocks()), .takesAnyCount = true}, 1,
        {multiprocessors, t.residents});
    t.parts = std::max<int64_t>({parts / t.phases * t.phases, t.phases, 2});
    return t;
  }

  bool isShort = times(p.reducesCols ? p.cols : 1, p.reducesRows ? p.rows : 1,
                       p.movedBytes) <= kLaunchBytes;
  bool isWanted = p.revisits || (p.reducesCols && isShort);
  t.isPersistent = mayPersist && isWanted &&
                   (p.reducesCols ? tileWholeRows() : tileWholeColumns());
  t.loadsEarly = t.isPersistent && blocks() <= times(multiprocessors) &&
                 2 * registers() <= hw::kRegisters / t.grid.threads();
  if (t.isPersistent)
    return t;

  bool maySplit = p.maySplit && !p.revisits;
  if (p.reducesCols) {
    tileElements();
    t.prefetches = t.grid.threads() == hw::kBlockThreads && p.movedBytes <= 4;
  } else {
    chooseRun(maySplit && load >= 2);
    tileLongColumns();
  }
  t.isPersistent = mayPersist && iterations() == 1 && t.phases == 1 &&
                   (!p.revisits || fits());
  if (maySplit && !t.isPersistent)
    split();
  if (!p.reducesCols)
    t.parts = std::max(t.parts / t.phases, int64_t(1)) * t.phases;
  bool starves =
      2 * blocks() < times(multiprocessors) &&
      times(iterations(), t.rows, t.cols, p.movedBytes) > 4 * kLaunchBytes;
  return p.revisits && starves ? std::nullopt : std::optional(t);
}

std::optional<Tiling> tileForCPU(const Problem &p) {
  Tiling t;
  double reduced =
      times(p.reducesRows ? p.rows : 1, p.reducesCols ? p.cols : 1);
  int64_t room =
      p.revisits || p.crossReductions ? kCPUPersistentTile : kCPUTile;
  t.isPersistent =
      p.isBounded && p.otherReduced == 1 && (p.reducesRows || p.reducesCols) &&
      times(reduced, p.reducesCols ? 1 : kCPUVector) <= times(room);
  if (p.crossReductions && !t.isPersistent)
    return std::nullopt;
  auto evenly = [](int64_t extent, int64_t most) {
    int64_t each = divideCeilSigned(
        extent, divideCeilSigned(extent, std::max<int64_t>(most, 1)));
    return each > kCPUVector && each < extent
               ? divideCeilSigned(each, kCPUVector) * kCPUVector
               : each;
  };
  if (t.isPersistent && p.reducesRows) {
    t.rows = p.rows;
    t.cols =
        p.reducesCols ? p.cols : evenly(p.cols, kCPUPersistentTile / t.rows);
  } else {
    int64_t most = p.transposes ? 64 : p.reducesRows ? kCPUTile / 4 : kCPUTile;
    t.cols = t.isPersistent ? p.cols : evenly(p.cols, most);
    t.rows =
        p.gathersRows && t.cols >= 16 ? 1 : evenly(p.rows, kCPUTile / t.cols);
  }
  double down = times(divideCeilSigned(p.rows, t.rows)),
         across = times(divideCeilSigned(p.cols, t.cols));
  double blocks =
      times(p.otherKept, p.reducesRows ? 1 : down, p.reducesCols ? 1 : across);
  double iterations = times(p.otherReduced, p.reducesRows ? down : 1,
                            p.reducesCols ? across : 1);
  constexpr tile::Chip kChip = {kCPUParts, 1};
  constexpr double kLeastIterations = 16;
  if (p.crossReductions)
    t.parts =
        std::max<int64_t>(tile::chooseParts({countOf(blocks)}, 1, kChip), 2);
  else if (p.maySplit && !p.revisits)
    t.parts = tile::chooseParts({countOf(iterations / kLeastIterations)},
                                blocks, kChip);
  return t;
}

} // namespace

int64_t elementsOf(const PersistentBuffer &buffer, const Tiling &tiling) {
  return (buffer.hasRows ? tiling.rows : 1) *
         (buffer.hasCols ? tiling.cols : 1);
}

std::vector<Tiling> rankTilings(const Problem &problem,
                                const Machine &machine) {
  // An empty loop is tiled as a short one.
  Problem p = problem;
  for (int64_t *extent : {&p.rows, &p.cols, &p.otherKept, &p.otherReduced})
    *extent = std::max<int64_t>(*extent, 1);
  std::optional<Tiling> tiling =
      machine.gpu ? GPUTiler(p, machine).run() : tileForCPU(p);
  if (!tiling)
    return {};
  // A part takes every n-th tile of rows, and those must all be of one phase.
  return machine.gpu ? varyParts(*tiling, tiling->phases)
                     : std::vector{*tiling};
}

} // namespace tilewright::graph
