//===- OwnFlags.h - Counts on the flags that a program has ----------------===//

#ifndef TILEWRIGHT_SYNC_OWNFLAGS_H
#define TILEWRIGHT_SYNC_OWNFLAGS_H

#include "tilewright/Sync/StaticCheck.h"

namespace tilewright::sync {

/// The flags that anything in the op may set or wait for.
FlagSet flagsIn(Operation *root);

/// Takes from the program each conflict that its own flags order on every path,
/// so that a plan for it orders just the rest. A flag is not counted on if it
/// may be misused, or if an event that cannot be followed may be it.
///
/// Returns a fault that every path to some flag op has, if there is one.
std::optional<Fault> creditOwnFlags(PipeProgram &program);

/// Takes from the program all conflicts but those between different buffers
/// that share bytes. Returns whether any is left.
bool keepOnlyReuse(PipeProgram &program);

} // namespace tilewright::sync

#endif // TILEWRIGHT_SYNC_OWNFLAGS_H
