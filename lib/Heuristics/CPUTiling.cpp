//===- CPUTiling.cpp - Tiles for a CPU's caches and threads ---------------===//

#include "CPUTiling.h"
#include "Extents.h"
#include "tilewright/Heuristics/Split.h"

namespace tilewright::graph {

/// The elements of a CPU's tile, a few of which fit in its first cache, and of
/// one that saves a second pass.
constexpr int64_t kCPUTile = 4096, kCPUPersistentTile = 16384;
/// A CPU's sums are split alike for any number of threads, and so are equal.
constexpr int64_t kCPUParts = 64;
/// A multiple of every vector's lanes.
constexpr int64_t kCPUVector = 16;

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
    int64_t most = p.transposed && !p.levels ? 64
                   : p.reducesRows           ? kCPUTile / 4
                                             : kCPUTile;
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

} // namespace tilewright::graph
