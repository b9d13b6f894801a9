//===- Split.h - How many blocks share one block's work -------------------===//
//
// The choice is a pure function, so it can be tested without IR or a GPU.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_SPLIT_H
#define TILEWRIGHT_DIALECT_TILE_SPLIT_H

#include <cstdint>

namespace tilewright::tile {

/// One way to cut a kernel's tiles into independent parts.
struct SplitOption {
  /// The most parts that keep accesses wide and threads busy: a power of two.
  int64_t mostParts = 1;
  /// Of what a block moves, the bytes that are divided among the parts, and
  /// those that each part moves again.
  double dividedBytes = 0, repeatedBytes = 0;
};

/// The parts for each of a launch's `blocks`.
int64_t chooseParts(const SplitOption &option, int64_t blocks,
                    int64_t multiprocessors);

} // namespace tilewright::tile

#endif // TILEWRIGHT_DIALECT_TILE_SPLIT_H
