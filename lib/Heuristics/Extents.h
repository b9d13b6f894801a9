//===- Extents.h - Arithmetic that the tilers share -----------------------===//
//
// Totals are doubles, since a product of extents need not fit in 64 bits.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_HEURISTICS_EXTENTS_H
#define TILEWRIGHT_HEURISTICS_EXTENTS_H

#include "tilewright/Heuristics/Tiling.h"

#include "llvm/Support/MathExtras.h"

#include <algorithm>
#include <bit>

namespace tilewright::graph {

using llvm::divideCeilSigned;

inline int64_t ceilPower(int64_t n) {
  return static_cast<int64_t>(std::bit_ceil<uint64_t>(std::max<int64_t>(n, 1)));
}
/// The largest power of two up to `n`, clamped to the powers `least` and
/// `most`.
inline int64_t powerUpTo(double n, int64_t least, int64_t most) {
  int64_t power = least;
  while (power < most && 2.0 * static_cast<double>(power) <= n)
    power *= 2;
  return power;
}
template <typename... Factors>
double times(Factors... factors) {
  return (static_cast<double>(factors) * ...);
}
/// A total, rounded down and clamped to what a grid can count.
inline int64_t countOf(double total) {
  return static_cast<int64_t>(std::min<double>(total, INT32_MAX));
}

} // namespace tilewright::graph

#endif // TILEWRIGHT_HEURISTICS_EXTENTS_H
