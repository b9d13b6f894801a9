//===- Rehearsal.h - The executor's checks, without its arithmetic --------===//
//
// The CPU target is much faster than the executor, but knows nothing of valid
// shapes, slots or FIFOs. A rehearsal before it loses none of their checks.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_EXECUTOR_REHEARSAL_H
#define TILEWRIGHT_EXECUTOR_REHEARSAL_H

#include "tilewright/Executor/Executor.h"

namespace tilewright::exec {

/// Whether the kernel's faults are the same whatever its tiles hold. That is
/// not so if it takes an index or a scalar from a tile, or loads a scalar
/// through a pointer that it writes.
bool canRehearse(const pto::Kernel &kernel);

/// Reports the faults that `execute` would, but computes no tile and writes no
/// argument. Arguments that are written must not overlap others.
LogicalResult rehearse(const pto::Kernel &kernel, const Launch &launch,
                       const hw::Target &target);

} // namespace tilewright::exec

#endif // TILEWRIGHT_EXECUTOR_REHEARSAL_H
