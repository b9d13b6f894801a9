//===- OrderedTiling.h - Tiles for scans, sorts and bucket sums -----------===//
//
// The choices are pure functions, so they can be tested without IR or a GPU.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_HEURISTICS_ORDEREDTILING_H
#define TILEWRIGHT_HEURISTICS_ORDEREDTILING_H

#include "tilewright/Heuristics/Tiling.h"

namespace tilewright::graph {

/// What a nest costs as a whole, however it is tiled.
struct Totals {
  double bytes = 0, instructions = 0;
};

/// A nest that scans or sorts some lines, each of which is a row or a column of
/// its tiles.
struct LineProblem {
  /// The elements of a line, the lines that a tile could hold side by side, and
  /// the iterations of the other loops.
  int64_t length = 1, lines = 1, others = 1;
  /// The lines are a tile's columns. Only scans may be.
  bool runsDown = false;
  /// `length` is a bound, and not a guess.
  bool isBounded = true;
  Alignment alignment = {};
  /// One tile must hold a whole line, which is sorted or is needed again after
  /// a reduction.
  bool needsWholeLines = false;
  /// A first kernel could total the parts of a line. It cannot if one scan
  /// needs the result of another.
  bool maySplit = true;
  /// Of a sort: the width of its keys, and how many of them it keeps.
  int64_t keyBits = 0, kept = 0;
  Totals totals = {};
};

/// The most keys that one block sorts.
inline constexpr int64_t kLongestSort = 16384;

/// None if the lines must be whole and do not fit, or if a cut would let them
/// fill the chip.
std::optional<Tiling> chooseTiling(const LineProblem &problem,
                                   const Machine &machine);

/// A nest that adds up `terms` rows into `buckets` rows.
struct BucketProblem {
  int64_t terms = 1, buckets = 1, cols = 1, others = 1;
  Alignment alignment = {};
  Totals totals = {};
};

struct BucketTiling {
  /// Most buckets are short, so all of a block's threads lie along a row. It
  /// takes `bucketsEach` buckets in turn, and `rows` of their terms at a time.
  Tiling usual;
  int64_t bucketsEach = 1;
  /// How the data spreads over the buckets is not known until it comes. One
  /// with more terms than this would keep a block at work long after the rest.
  /// So a second kernel takes those, in `tall` tiles. None if one kernel does
  /// for all.
  std::optional<int64_t> threshold;
  Tiling tall;
};

BucketTiling chooseTiling(const BucketProblem &problem, const Machine &machine);

} // namespace tilewright::graph

#endif // TILEWRIGHT_HEURISTICS_ORDEREDTILING_H
