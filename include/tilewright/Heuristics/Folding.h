//===- Folding.h - How threads fold the warps' partial results ------------===//

#ifndef TILEWRIGHT_HEURISTICS_FOLDING_H
#define TILEWRIGHT_HEURISTICS_FOLDING_H

#include <algorithm>
#include <cstdint>

namespace tilewright::tile {

/// Each of `warps` has left one partial result, and `lanes` threads of every
/// warp need their total. Each of those folds so many, and shuffles do the
/// rest. A few are read and folded in less time than one step of a shuffle
/// takes.
inline int64_t partialsForEachLane(int64_t warps, int64_t lanes) {
  constexpr int64_t kFew = 8;
  return std::max(warps / lanes, std::min(warps, kFew));
}

} // namespace tilewright::tile

#endif // TILEWRIGHT_HEURISTICS_FOLDING_H
