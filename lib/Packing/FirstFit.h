//===- FirstFit.h - Greedy placement --------------------------------------===//

#ifndef TILEWRIGHT_PACKING_FIRSTFIT_H
#define TILEWRIGHT_PACKING_FIRSTFIT_H

#include "Sections.h"

namespace tilewright::packing {

/// A place for each item of a part.
struct Placement {
  Offsets offsets;
  /// The end of the highest movable item.
  int64_t peak = 0;
};

/// Puts each item in the lowest hole that it finds, in several orders, and
/// returns the lowest result. Stops at the first whose peak is at most
/// `goodEnough`.
Placement firstFit(const Sections &part, int64_t goodEnough);

} // namespace tilewright::packing

#endif // TILEWRIGHT_PACKING_FIRSTFIT_H
