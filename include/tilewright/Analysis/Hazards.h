//===- Hazards.h - Conflicts between threads ------------------------------===//

#ifndef TILEWRIGHT_ANALYSIS_HAZARDS_H
#define TILEWRIGHT_ANALYSIS_HAZARDS_H

#include "tilewright/Analysis/MemoryTrace.h"

namespace tilewright {

/// Which of a thread's writes to global memory another thread may touch.
enum class Sharing : uint8_t { None, ByPointer, Any };

/// In a planned function that all threads of a block run together, finds the
/// ops that need a barrier before them.
///
/// Two accesses conflict if one writes, and their planned bytes overlap. In
/// global memory a write conflicts with later accesses through the same
/// pointer, or any other, as `sharing` says, and with every earlier read, so
/// that kernels may work in place.
SmallVector<Operation *>
findBarrierPoints(const MemoryTrace &trace, Sharing sharing,
                  function_ref<bool(Operation *)> isBarrier);

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_HAZARDS_H
