//===- Places.h - When two claims are apart after all ---------------------===//
//
// Dependence tests, as in a loop optimiser. Two claims on one buffer or tensor
// do not conflict if they are on different slots, or on windows that cannot
// meet: rows `[8 i, 8 i + 8)` of this iteration lie past those of any earlier.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SYNC_PLACES_H
#define TILEWRIGHT_SYNC_PLACES_H

#include "tilewright/Analysis/MemoryTrace.h"
#include "tilewright/Sync/PipeProgram.h"

namespace tilewright::sync {

/// Reads a kernel's indices. What a launch gives each core is not negative.
Indices indicesOfKernel();

/// Whether the op, which may be null, gives a part of its first operand.
bool isView(Operation *op);

/// Gives a claim on global memory its window, if that can be worked out.
void findWindow(Claim &claim, Indices &indices);

/// The bytes that a claim's window may cover, from its pointer on.
struct PointerRange {
  Value pointer;
  IndexRange bytes;
};
std::optional<PointerRange> rangeOfWindow(const Claim &claim, Indices &indices);

/// After how many iterations of `loop` a claim is back at the same slot.
int slotPeriod(const Claim &claim, const Item &loop);

/// Whether two claims on overlapping memory are apart after all, because of the
/// slots or the windows that they have at these times.
bool areApart(const Instance &earlier, const Claim &later, Indices &indices);

} // namespace tilewright::sync

#endif // TILEWRIGHT_SYNC_PLACES_H
