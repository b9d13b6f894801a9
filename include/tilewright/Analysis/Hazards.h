//===- Hazards.h - Conflicts between threads ------------------------------===//

#ifndef TILEWRIGHT_ANALYSIS_HAZARDS_H
#define TILEWRIGHT_ANALYSIS_HAZARDS_H

#include "tilewright/Analysis/MemoryTrace.h"

namespace tilewright {

/// Which of a thread's writes to global memory another thread may touch.
enum class Sharing : uint8_t { None, ByPointer, Any };

/// In a planned function that all threads of a block run together, finds the
/// ops that need a barrier before them, as Triton's Membar analysis does. It
/// keeps the accesses since the last barrier along every path, and an op that
/// conflicts with one of them gets a barrier:
///
///   write_shared A     pending: a write of A
///   read_shared B      pending: that, and a read of B
///   read_shared A      conflicts, so a barrier comes first; pending: a read of
///   A
///
/// Two accesses conflict if one writes, and their planned bytes overlap. In
/// global memory a write conflicts with later accesses through the same
/// pointer, or any other, as `sharing` says, and with every earlier read, so
/// that kernels may work in place. A pointer that `isScratch` overlaps no
/// other.
SmallVector<Operation *>
findBarrierPoints(const MemoryTrace &trace, Sharing sharing,
                  function_ref<bool(Operation *)> isBarrier,
                  function_ref<bool(Value)> isScratch);

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_HAZARDS_H
