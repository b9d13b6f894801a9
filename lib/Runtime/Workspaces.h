//===- Workspaces.h - GPU memory that is kept between runs ----------------===//

#ifndef TILEWRIGHT_RUNTIME_WORKSPACES_H
#define TILEWRIGHT_RUNTIME_WORKSPACES_H

#include "tilewright/Runtime/Executable.h"

namespace tilewright::runtime {

/// At least `bytes` that launches in `stream` may use until the next call, or
/// null if the caller must allocate them. Counters are zero. `context` must be
/// current.
std::byte *keptWorkspace(Handle context, Handle stream, int64_t bytes,
                         bool holdsCounters);

} // namespace tilewright::runtime

#endif // TILEWRIGHT_RUNTIME_WORKSPACES_H
