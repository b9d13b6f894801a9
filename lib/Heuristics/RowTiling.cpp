//===- RowTiling.cpp - Tiles for pointwise nests and reductions -----------===//
//
// The limits here only leave out what cannot be built, or could never win. The
// choice is the model's.
//
//===----------------------------------------------------------------------===//

#include "CPUTiling.h"
#include "Extents.h"
#include "tilewright/Heuristics/RowModel.h"
#include "tilewright/Heuristics/Split.h"

#include "llvm/ADT/SetVector.h"

namespace tilewright::graph {
namespace {

/// A block has fewer threads only if it has too little work for more.
constexpr int64_t kLeastThreads = 128;
/// The longest run, and the runs in a row below which peeling it is not worth
/// its edges.
constexpr int64_t kLongestRun = 16, kLeastPeeledRuns = 16;
/// A thread's code is unrolled over its elements. It has at most so many, and
/// at most so many runs unless it needs more to hold all that is reduced.
constexpr int64_t kMostElements = 128, kMostRuns = 8;
/// A thread that has fewer registers besides those that hold tiles would spill.
constexpr int64_t kLeastSpareRegisters = 24;
constexpr size_t kMostRanked = 256;
/// The share of shared memory that a block may want.
constexpr int64_t kSharedDivisor = 2;

/// `least`, twice that, and so on up to `most`.
llvm::SmallVector<int64_t, 16> powers(int64_t least, int64_t most) {
  llvm::SmallVector<int64_t, 16> all;
  for (; least <= most; least *= 2)
    all.push_back(least);
  return all;
}

/// A run is the neighbouring elements that one thread moves in one access. A
/// tile is `grid.down` by `grid.across` threads, each with some rows of some
/// runs. Each method sets some more of `t`, in every way, and calls the next.
class Lister {
public:
  Lister(const Problem &problem, const Machine &machine)
      : p(problem), machine(machine) {}

  std::vector<Tiling> run() &&;

private:
  void chooseThreads();
  void chooseGrid(int64_t threads);
  void choosePersistentTile();
  void chooseTile();
  /// Whether blocks of their own would fill the chip, and have little to
  /// revisit.
  bool hasManyRows() const {
    double kept =
        times(p.otherKept, p.reducesRows ? 1 : p.rows,
              p.reducesCols ? 1 : divideCeilSigned(runs, hw::kWarpSize));
    return kept >= times(tile::kBlocksEach, machine.multiprocessors) &&
           (!p.revisits || p.bytes / kept <= times(hw::kRegisters));
  }
  /// Takes each thread's share along both axes. False if that is too much.
  bool setTile(int64_t rowsEach, int64_t runsEach);
  void chooseParts();
  void addWithParts(double wanted);
  /// Such a tile is listed however much a thread must hold for it, so that
  /// every nest has one.
  bool isLeast() const {
    return t.span == 1 && t.rows * t.cols == t.grid.threads() * t.grid.run &&
           t.grid.threads() <= kLeastThreads && !t.prefetches &&
           !p.crossReductions;
  }
  void add();

  const Problem &p;
  const Machine &machine;
  Tiling t;
  /// The runs in a row, and the rows in a phase.
  int64_t runs = 1, rows = 1;
  std::vector<Tiling> all;
};

std::vector<Tiling> Lister::run() && {
  const Alignment &alignment = p.alignment;
  int64_t widest = std::min({hw::kVectorBits / alignment.elementBits,
                             kLongestRun, ceilPower(p.cols)});
  llvm::SmallSetVector<int64_t, 4> lengths;
  lengths.insert(widest);
  lengths.insert(std::max<int64_t>(widest / 2, 1));
  lengths.insert(std::min(widest, alignment.start));
  // Other accesses have narrower elements, or gaps between them. But stores of
  // half a sector cost more than those gain.
  if (8 * p.eachElement.bytes() <
          p.eachElement.accesses * alignment.elementBits &&
      p.eachElement.storedBytes < p.eachElement.loadedBytes &&
      2 * widest <= std::min(kLongestRun, alignment.start))
    lengths.insert(2 * widest);
  if (p.strided)
    lengths.insert(1);
  // Rows that are folded together must start alike, and so need parts.
  bool mayPeel =
      alignment.mayPeel && !p.transposed &&
      (!p.reducesRows || (!p.reducesCols && p.maySplit && !p.revisits));
  for (int64_t length : lengths)
    for (bool peels : {true, false}) {
      bool couldPeel = mayPeel && alignment.start < length &&
                       p.cols >= kLeastPeeledRuns * length;
      if (peels ? !couldPeel : couldPeel && !p.reducesRows)
        continue;
      t.grid.run = length;
      t.peels = peels;
      t.phases =
          peels && p.rows > 1 ? length / std::min(alignment.pitch, length) : 1;
      runs = runsOf(p, t);
      rows = divideCeilSigned(p.rows, t.phases);
      chooseThreads();
    }
  return std::move(all);
}

void Lister::chooseThreads() {
  bool mayCluster = (p.reducesRows || p.reducesCols) && !p.transposed;
  int64_t mostBlocks =
      mayCluster ? hw::featuresOf(*machine.gpu).clusterBlocks : 1;
  int64_t useful = powerUpTo(times(ceilPower(runs), ceilPower(rows)),
                             hw::kWarpSize, mostBlocks * hw::kBlockThreads);
  // Where one warp can hold a row, it needs no barrier.
  int64_t least = rows == 1 || p.revisits || p.gathersRows
                      ? hw::kWarpSize
                      : std::min(kLeastThreads, useful);
  for (int64_t span : powers(1, mostBlocks)) {
    t.span = span;
    for (int64_t threads :
         powers(span > 1 ? kLeastThreads : least, hw::kBlockThreads))
      if (span * threads <= useful)
        chooseGrid(span * threads);
  }
}

void Lister::chooseGrid(int64_t threads) {
  int64_t sector = std::max<int64_t>(int64_t(CHAR_BIT) * hw::kSectorBytes /
                                         p.alignment.elementBits / t.grid.run,
                                     1);
  // Only a tile that is turned, or reduced downwards, gains from being narrow.
  if (!p.reducesRows && !p.transposed)
    sector *= hw::kLineBytes / hw::kSectorBytes;
  int64_t least =
      std::max(std::min(sector, ceilPower(divideCeilSigned(runs, kMostRuns))),
               threads / ceilPower(rows));
  for (int64_t across :
       powers(least, std::min(threads, std::max(ceilPower(runs), least)))) {
    t.grid.across = across;
    t.grid.down = threads / across;
    // A cluster's blocks differ in the highest bits of a thread's number, and
    // are together only in order to reduce.
    if (t.span > 1 && !(p.reducesRows ? p.reducesCols || t.grid.down >= t.span
                                      : t.grid.down == 1))
      continue;
    if (p.levels && p.isBounded && p.otherReduced == 1)
      choosePersistentTile();
    if (!p.crossReductions && (t.span == 1 || !hasManyRows()))
      chooseTile();
  }
}

bool Lister::setTile(int64_t rowsEach, int64_t runsEach) {
  if (times(rowsEach, runsEach, t.grid.run) > kMostElements)
    return false;
  t.rows = t.grid.down * rowsEach;
  t.cols = t.grid.across * t.grid.run * runsEach;
  return true;
}

void Lister::choosePersistentTile() {
  int64_t allRows = divideCeilSigned(rows, t.grid.down),
          allRuns = divideCeilSigned(runs, t.grid.across);
  if (p.reducesRows && t.phases > 1)
    return;
  t.isPersistent = true;
  for (int64_t each :
       powers(1, t.span > 1 && !p.crossReductions ? 1 : kMostRuns)) {
    int64_t rowsEach = p.reducesRows ? allRows : each,
            runsEach = p.reducesCols ? allRuns : each;
    if (each > 1 && (p.reducesRows || rowsEach > allRows ||
                     times(each, runsEach) > kMostRuns * 2))
      break;
    if (!setTile(rowsEach, runsEach))
      break;
    if (p.crossReductions) {
      chooseParts();
      continue;
    }
    add();
    if (p.revisits && p.eachCol.loadedBytes) {
      t.loadsEarly = true;
      add();
      t.loadsEarly = false;
    }
  }
  t.isPersistent = false;
}

void Lister::chooseTile() {
  int64_t allRows = divideCeilSigned(rows, t.grid.down),
          allRuns = divideCeilSigned(runs, t.grid.across);
  int64_t most = std::max(kMostRuns, 2 * kLongestRun / t.grid.run);
  // Long rows lose nothing to a narrow tile but bandwidth, unless something is
  // shared down the columns.
  bool wantsRows = p.reducesRows || p.transposed || p.eachCol.accesses;
  if (!wantsRows && t.grid.across < hw::kWarpSize && allRuns > most)
    return;
  for (int64_t rowsEach : powers(1, std::min(most, ceilPower(allRows))))
    for (int64_t runsEach :
         powers(1, std::min(most / rowsEach, ceilPower(allRuns)))) {
      if (!setTile(std::min(rowsEach, allRows), std::min(runsEach, allRuns)))
        break;
      if (!p.levels)
        add();
      else if (!p.isBounded || reducedTilesOf(p, t) > 1 || isLeast())
        chooseParts();
    }
}

void Lister::chooseParts() {
  double tiles = keptTilesOf(p, t) * times(t.span);
  for (bool prefetches : {false, true}) {
    t.prefetches = prefetches;
    if (prefetches && reducedTilesOf(p, t) <= 1)
      break;
    if (!p.crossReductions && (!p.reducesRows || t.phases == 1))
      add();
    if (!p.crossReductions && (!p.maySplit || p.revisits || t.span > 1))
      continue;
    // The parts are one wave, so the compiler is held to the registers that
    // leave room for them all.
    int64_t most = residentsOf(p, t, machine);
    for (t.residents = most; t.residents >= std::max<int64_t>(most / 4, 1);
         t.residents /= 2)
      if (double wanted = times(machine.multiprocessors, t.residents) / tiles;
          wanted >= 2 ||
          (t.residents == most && (p.reducesRows || p.crossReductions)))
        addWithParts(wanted);
    t.residents = 0;
  }
  t.prefetches = false;
}

void Lister::addWithParts(double wanted) {
  // A part takes every n-th tile of rows, and those must all be of one phase.
  int64_t unit = p.reducesRows || p.crossReductions ? t.phases : 1;
  int64_t most = countOf(std::min(wanted, reducedTilesOf(p, t)));
  t.parts =
      std::max({most / unit * unit, unit, int64_t(p.crossReductions ? 2 : 1)});
  if (t.parts > 1)
    add();
  t.parts = 1;
}

void Lister::add() {
  int64_t shared =
      hw::getTarget(*machine.gpu).memory(hw::Space::Shared).capacity;
  bool fits =
      heldRegistersOf(p, t) + kLeastSpareRegisters <= mostRegistersOf(t) &&
      foldedByThread(p, t) <= kMostElements &&
      sharedBytesOf(p, t) <= shared / kSharedDivisor;
  if (fits || (isLeast() && !(t.isPersistent && p.revisits))) {
    Tiling &added = all.emplace_back(t);
    added.microseconds = predictMicroseconds(p, t, machine);
    if (all.size() > 1 && added == all[all.size() - 2])
      all.pop_back();
  }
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
  // A reduction over one element is none.
  if (!p.reducesRows && !p.reducesCols)
    p.levels = 0;
  if (!machine.gpu) {
    std::optional<Tiling> tiling = tileForCPU(p);
    return tiling ? std::vector{*tiling} : std::vector<Tiling>();
  }
  std::vector<Tiling> all = Lister(p, machine).run();
  // A pair is quicker to sort than a tiling, and breaks ties by the order
  // above.
  std::vector<std::pair<double, size_t>> order;
  for (auto [position, tiling] : llvm::enumerate(all))
    order.emplace_back(tiling.microseconds, position);
  llvm::sort(order);
  std::vector<Tiling> ranked;
  for (auto [time, position] : llvm::ArrayRef(order).take_front(kMostRanked))
    ranked.push_back(all[position]);
  return ranked;
}

} // namespace tilewright::graph
