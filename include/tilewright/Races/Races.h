//===- Races.h - Checks a GPU kernel's synchronisation on the CPU ---------===//
//
// Runs a kernel as it is just before CUDA is written: each thread has its
// registers, and shared memory is bytes at their planned offsets. Every access
// is checked against the earlier ones to the same bytes, by happens-before, as
// ThreadSanitizer does. So a missing barrier is found even though this run's
// order happened to give the right result.
//
// It shares no logic with the passes that plan memory and insert barriers. All
// that it knows of an op is what the CUDA prelude does for it.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_RACES_RACES_H
#define TILEWRIGHT_RACES_RACES_H

#include "tilewright/Executor/Executor.h"

namespace tilewright::races {

/// Runs the blocks one after another, and checks each by itself, or with the
/// rest of its cluster if they share rings. It reports the first deadlock or
/// access out of bounds, and stops. With `launch.checkSync`, so it does for a
/// race, and for a read of shared bytes that hold nothing yet.
///
/// `skippedRingWait` plants a fault, to test that a wait is needed. It counts
/// the kernel's `tile.fill` and `tile.take` ops from zero, and that one does
/// not wait for its mbarrier. Other waits are ops that can simply be deleted.
LogicalResult run(func::FuncOp kernel, const exec::Launch &launch,
                  std::optional<size_t> skippedRingWait = std::nullopt);

/// Whether a launch of `kernel` may write through each of its parameters.
SmallVector<bool> findWrittenParameters(func::FuncOp kernel);

} // namespace tilewright::races

#endif // TILEWRIGHT_RACES_RACES_H
