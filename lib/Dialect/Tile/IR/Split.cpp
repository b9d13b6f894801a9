//===- Split.cpp - How many blocks share one block's work -----------------===//

#include "tilewright/Dialect/Tile/Split.h"

namespace tilewright::tile {

int64_t chooseParts(const SplitOption &option, int64_t blocks,
                    int64_t multiprocessors) {
  // Several blocks on a multiprocessor hide each other's latency, and even out
  // work of uneven length.
  constexpr int64_t kBlocksEach = 4;
  int64_t parts = 1;
  for (; parts < option.mostParts; parts *= 2) {
    if (blocks > kBlocksEach * multiprocessors / (2 * parts))
      break;
    // Repeating much of the work pays only while the chip stands idle.
    bool isIdle = 2 * parts * blocks <= multiprocessors;
    double share = option.dividedBytes / static_cast<double>(2 * parts);
    if (option.repeatedBytes > (isIdle ? 4 : 0.5) * share)
      break;
  }
  return parts;
}

} // namespace tilewright::tile
