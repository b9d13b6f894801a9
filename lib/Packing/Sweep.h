//===- Sweep.h - A search near what an allocator would do -----------------===//

#ifndef TILEWRIGHT_PACKING_SWEEP_H
#define TILEWRIGHT_PACKING_SWEEP_H

#include "Search.h"

namespace tilewright::packing {

/// Places the items in order of time, as a first-fit or a best-fit allocator
/// with `capacity` bytes would, and keeps the `width` partial placements that
/// depart least from one of the two. It never proves anything impossible.
SearchResult sweep(const Sections &part, int64_t capacity, size_t width,
                   int64_t budget, Placement &placement);

} // namespace tilewright::packing

#endif // TILEWRIGHT_PACKING_SWEEP_H
