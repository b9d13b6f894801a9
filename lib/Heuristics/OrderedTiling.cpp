//===- OrderedTiling.cpp - Tiles for scans, sorts and bucket sums ---------===//

#include "tilewright/Heuristics/OrderedTiling.h"
#include "Extents.h"

namespace tilewright::graph {
namespace {

/// The elements of a CPU's tile, and of one that must hold whole lines.
constexpr int64_t kCPUTile = 4096, kCPUWholeTile = kLongestSort;
/// The threads that keep a multiprocessor's loads in flight.
constexpr int64_t kBusyThreads = 1024;
/// In a block whose warps need not meet, and in one whose warps do.
constexpr int64_t kLeastThreads = 128, kMeetingThreads = 256;
/// The elements of one thread. More would cost resident warps.
constexpr int64_t kThreadElements = 16;
/// A block moves this much in the time that a second launch and a second read
/// take.
constexpr double kSplitBytes = 256 * 1024;
/// The microseconds of a kernel that does next to nothing.
constexpr double kLaunchTime = 2;
/// The simple instructions that a multiprocessor runs in a microsecond, over
/// all its threads.
constexpr double kInstructionRate = 1.1e5;

/// The elements of a widest access, as far as the rows' starts allow.
int64_t runOf(const Alignment &alignment, int64_t cols, bool peels) {
  int64_t run = std::min<int64_t>(
      {hw::kVectorBits / alignment.elementBits, 8, ceilPower(cols)});
  return peels ? run : std::min(run, alignment.start);
}

/// Fills a block with rows, of which each thread takes up to `rowsEach`.
void addRows(Tiling &t, int64_t rows, int64_t rowsEach) {
  t.grid.down = std::max(
      hw::kWarpSize / t.grid.across,
      std::clamp<int64_t>(kLeastThreads / t.grid.across, 1, ceilPower(rows)));
  t.rows = t.grid.down * std::clamp<int64_t>(
                             rowsEach, 1, divideCeilSigned(rows, t.grid.down));
}

class LineTiler {
public:
  LineTiler(const LineProblem &problem, const Machine &machine)
      : p(problem), multiprocessors(machine.multiprocessors) {}

  std::optional<Tiling> run();

private:
  /// The elements for each thread with which the chip is just busy.
  double load() const {
    return times(p.length, p.lines, p.others) /
           times(multiprocessors, kBusyThreads);
  }
  int64_t along() const { return p.runsDown ? t.rows : t.cols; }
  int64_t tiles() const {
    return divideCeilSigned(p.length + (t.peels ? t.grid.run - 1 : 0), along());
  }
  double blocks() const {
    return times(p.others,
                 divideCeilSigned(p.lines, p.runsDown ? t.cols : t.rows));
  }
  bool starves() const {
    return 2 * blocks() <= times(multiprocessors) &&
           p.totals.bytes > kSplitBytes * blocks();
  }

  void tileSort();
  void tileRows();
  void tileColumns();
  void split();
  double microseconds() const;

  const LineProblem &p;
  int64_t multiprocessors;
  Tiling t;
};

/// Each thread has neighbouring keys, since the network pairs those most often.
void LineTiler::tileSort() {
  t.cols = ceilPower(p.length);
  // If few are kept, a thread drops most of its keys before it trades any.
  int64_t most =
      ceilPower(p.kept) <= kThreadElements / 2 && t.cols >= 8 * kThreadElements
          ? 2 * kThreadElements
          : kThreadElements;
  int64_t each = std::min(powerUpTo(4 * load(), 2, most), t.cols);
  // A thread needs a key from each warp, to pair those without shuffles.
  while (each < kThreadElements && t.cols / each > each * hw::kWarpSize)
    each *= 2;
  t.grid.run = each;
  t.grid.across = t.cols / each;
  // In a top-k, a thread halves the work each time that it merges two of its
  // runs, while lanes that merge theirs only fall idle.
  int64_t lanes = std::min<int64_t>(t.grid.across, hw::kWarpSize);
  while (t.grid.run > std::max<int64_t>(each / 4, 2) &&
         t.grid.run < 4 * ceilPower(p.kept) &&
         ceilPower(p.kept) <= t.grid.run / 2 * lanes)
    t.grid.run /= 2;
  addRows(t, p.lines, 1);
}

void LineTiler::tileRows() {
  // In a short row, the edges would be most of the work.
  t.peels = p.alignment.mayPeel && p.length >= 256 &&
            p.alignment.start < runOf(p.alignment, p.length, true);
  int64_t run = t.grid.run = runOf(p.alignment, p.length, t.peels);
  int64_t runs = divideCeilSigned(p.length + (t.peels ? run - 1 : 0), run);
  int64_t most = std::max<int64_t>(kThreadElements / run, 1);
  bool areFew = times(p.lines, p.others) < times(4, multiprocessors);
  int64_t threads = p.needsWholeLines ? hw::kBlockThreads
                    : areFew          ? 2 * kMeetingThreads
                                      : kMeetingThreads;
  if (!p.isBounded || runs > threads * (most + most / 2)) {
    t.grid.across = std::min(threads, 2 * kMeetingThreads);
    t.cols = t.grid.across * most * run;
    return;
  }
  int64_t each = std::max(powerUpTo(load() / times(run), 1, most),
                          powerUpTo(times(runs) / kMeetingThreads, 1, most));
  // Within a warp, a scan needs no barrier.
  t.grid.across =
      std::clamp(ceilPower(divideCeilSigned(runs, each + each / 4)),
                 std::min<int64_t>(ceilPower(runs), hw::kWarpSize), threads);
  // Half as many lanes, with three runs each, leave fewer idle.
  if (p.lines > 1 && load() > times(kThreadElements) &&
      t.grid.across <= hw::kWarpSize && t.grid.across < runs &&
      2 * runs <= 3 * t.grid.across)
    t.grid.across = std::max<int64_t>(t.grid.across / 2, 1);
  int64_t runsEach = divideCeilSigned(runs, t.grid.across);
  t.cols = t.grid.across * runsEach * run;
  if (t.peels && p.lines > 1 && t.grid.across < kLeastThreads)
    t.phases = run / std::min(p.alignment.pitch, run);
  if (t.peels && t.phases == 1 && p.alignment.pitch < run)
    return;
  addRows(t, divideCeilSigned(p.lines, t.phases), each / runsEach);
}

/// Threads share a column only as far as there are too few to go round.
void LineTiler::tileColumns() {
  int64_t run = t.grid.run =
      std::min<int64_t>(runOf(p.alignment, p.lines, false), 4);
  int64_t runs = divideCeilSigned(p.lines, run);
  int64_t each = std::min(
      kThreadElements / run * (p.alignment.elementBits < 32 ? 2 : 1), p.length);
  // With threads to spare, a short column is shared out too.
  while (each >= 4 && load() < 1 && p.length <= each / 2 * hw::kWarpSize)
    each /= 2;
  int64_t most = ceilPower(divideCeilSigned(p.length, each));
  // A tile's rows are at least two sectors wide, if the tensor's are.
  int64_t least = std::min(ceilPower(runs), int64_t(16) * hw::kSectorBytes /
                                                p.alignment.elementBits / run);
  int64_t across = std::min(ceilPower(runs), kMeetingThreads);
  while (across > least && kMeetingThreads / across < most &&
         times(divideCeilSigned(runs, across), p.others) <
             times(across > hw::kWarpSize ? 4 : 3, multiprocessors))
    across /= 2;
  // Narrower tiles leave fewer threads idle in the last.
  while (across > std::max<int64_t>(least / 4, 1) &&
         4 * runs < 3 * divideCeilSigned(runs, across) * across)
    across /= 2;
  least = std::min(least, across);
  t.grid.down = std::min(kMeetingThreads / across, most);
  if (p.needsWholeLines) {
    t.grid.down = std::min<int64_t>(most, hw::kBlockThreads / least);
    across = std::clamp(kMeetingThreads / t.grid.down, least, across);
  }
  t.grid.across = std::max(across, hw::kWarpSize / t.grid.down);
  t.rows = t.grid.down * each;
  t.cols = t.grid.across * run;
}

/// Each part must load the totals of those before it, as one tile.
void LineTiler::split() {
  if (!p.runsDown) {
    t.cols = t.cols / t.grid.across * kMeetingThreads;
    t.grid.across = kMeetingThreads;
  }
  int64_t wanted =
      std::min(countOf(times(4, multiprocessors) / blocks()), along());
  t.parts = divideCeilSigned(tiles(), divideCeilSigned(tiles(), wanted));
}

double LineTiler::microseconds() const {
  double instructions = p.totals.instructions;
  if (p.keyBits) {
    auto all = times(std::bit_width<uint64_t>(t.cols - 1)),
         kept = times(std::bit_width<uint64_t>(p.kept - 1));
    double steps = (kept + 1) * (all - kept / 2);
    instructions +=
        times(t.cols, p.lines, p.others, steps, p.keyBits == 64 ? 5 : 2);
  }
  double launches = t.parts > 1 ? 2 : 1;
  double busy = std::min(blocks() * times(t.parts), times(multiprocessors));
  const hw::GPURates &rates = hw::kGPURates;
  return launches * kLaunchTime +
         std::max(
             p.totals.bytes * (launches + 1) / 2 /
                 std::min(rates.chipBytes, busy * rates.multiprocessorBytes),
             instructions / (busy * kInstructionRate));
}

std::optional<Tiling> LineTiler::run() {
  p.keyBits ? tileSort() : p.runsDown ? tileColumns() : tileRows();
  t.isPersistent = p.isBounded && tiles() == 1;
  if (!t.isPersistent && (p.needsWholeLines || (starves() && !p.maySplit)))
    return std::nullopt;
  if (!t.isPersistent && starves())
    split();
  t.prefetches = tiles() > t.parts;
  // With a multiprocessor to itself, a block may have all its registers.
  t.residents =
      t.prefetches && blocks() * times(t.parts) <= times(multiprocessors) ? 1
                                                                          : 0;
  t.microseconds = microseconds();
  return t;
}

std::optional<Tiling> tileForCPU(const LineProblem &p) {
  constexpr int64_t kLeastCols = 16;
  Tiling t;
  int64_t &along = p.runsDown ? t.rows : t.cols,
          &across = p.runsDown ? t.cols : t.rows;
  int64_t room = p.needsWholeLines ? kCPUWholeTile : kCPUTile;
  // Columns are scanned a whole row at a time.
  int64_t least = !p.runsDown         ? 1
                  : p.needsWholeLines ? kLeastCols
                                      : kCPUTile / kLeastCols;
  along = std::min(p.length, room / std::min(least, p.lines));
  across = std::min(p.lines, std::max(kCPUTile / along, least));
  t.isPersistent = p.isBounded && along == p.length;
  return p.needsWholeLines && !t.isPersistent ? std::nullopt : std::optional(t);
}

void tileShortBuckets(const BucketProblem &p, int64_t multiprocessors,
                      BucketTiling &chosen) {
  /// More blocks than this for each multiprocessor would wait to be started.
  constexpr int64_t kMostBlocks = 64, kMostBucketsEach = 8;
  Tiling &t = chosen.usual;
  t.rows = p.terms >= 4 * p.buckets ? 4 : 2 * p.terms > p.buckets ? 2 : 1;
  int64_t run = t.grid.run = runOf(p.alignment, p.cols, false);
  int64_t runs = divideCeilSigned(p.cols, run);
  // A block waits for its bucket's bounds and indices before it moves anything,
  // so it needs much to move.
  int64_t each = powerUpTo(
      times(runs, p.buckets, p.others) / times(multiprocessors, kBusyThreads),
      1, kThreadElements / std::max<int64_t>(t.rows / 2, 1) / run);
  t.grid.across =
      std::clamp<int64_t>(ceilPower(divideCeilSigned(runs, each + each / 2)),
                          hw::kWarpSize, kLeastThreads);
  int64_t tiles = divideCeilSigned(runs, t.grid.across * (each + each / 2));
  t.cols = t.grid.across * run * divideCeilSigned(runs, t.grid.across * tiles);
  chosen.bucketsEach = powerUpTo(times(tiles, p.buckets, p.others) /
                                     times(multiprocessors, kMostBlocks),
                                 1, kMostBucketsEach);
  t.microseconds = 3 * kLaunchTime + p.totals.bytes / hw::kGPURates.chipBytes;
}

void tileLongBuckets(const BucketProblem &p, BucketTiling &chosen) {
  /// Bounds on the threshold. Between them, it is several times the mean.
  constexpr int64_t kLeast = 32, kMost = 128;
  /// So many blocks can start and find nothing to do in a few microseconds.
  constexpr int64_t kIdleBlocks = 4096;
  constexpr int64_t kMostWidening = 8, kRowsEach = 8;
  double idleCols = times(kIdleBlocks, hw::kWarpSize);
  int64_t threshold = powerUpTo(std::max(times(4, p.terms) / times(p.buckets),
                                         times(p.terms, p.cols) / idleCols),
                                kLeast, kMost);
  if (p.terms <= threshold)
    return;
  chosen.threshold = threshold;
  double candidates = times(std::min(p.buckets, p.terms / threshold), p.others);
  Tiling &t = chosen.tall;
  t.cols =
      std::min(ceilPower(p.cols),
               hw::kWarpSize * powerUpTo(candidates * times(p.cols) / idleCols,
                                         1, kMostWidening));
  t.grid.run = std::min<int64_t>(runOf(p.alignment, p.cols, false), 4);
  t.grid.across = t.cols / t.grid.run;
  t.grid.down = kMeetingThreads / t.grid.across;
  t.rows = t.grid.down * kRowsEach;
  // Left to itself, the CUDA compiler saves registers by loading less at once.
  t.residents = 2;
}

} // namespace

std::optional<Tiling> chooseTiling(const LineProblem &problem,
                                   const Machine &machine) {
  // An empty loop is tiled as a short one.
  LineProblem p = problem;
  for (int64_t *extent : {&p.length, &p.lines, &p.others, &p.kept})
    *extent = std::max<int64_t>(*extent, 1);
  if (p.keyBits && (p.length > kLongestSort || !p.isBounded))
    return std::nullopt;
  return machine.gpu ? LineTiler(p, machine).run() : tileForCPU(p);
}

BucketTiling chooseTiling(const BucketProblem &problem,
                          const Machine &machine) {
  BucketProblem p = problem;
  for (int64_t *extent : {&p.terms, &p.buckets, &p.cols, &p.others})
    *extent = std::max<int64_t>(*extent, 1);
  BucketTiling chosen;
  if (!machine.gpu) {
    chosen.usual.cols = std::min(p.cols, kCPUTile);
    return chosen;
  }
  tileShortBuckets(p, machine.multiprocessors, chosen);
  tileLongBuckets(p, chosen);
  return chosen;
}

} // namespace tilewright::graph
