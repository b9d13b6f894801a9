//===- Stretches.h - Cuts a large function at full barriers ---------------===//
//
// Synchronising a stretch of ops takes time that grows with the square of its
// length, and faster with the depth of its loops. So a function that is long or
// deep gets a barrier on all pipes every few hundred ops, and around the bodies
// of its outer loops, and the stretches between them are done one by one.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_TRANSFORMS_SYNC_STRETCHES_H
#define TILEWRIGHT_TRANSFORMS_SYNC_STRETCHES_H

#include "tilewright/Sync/PipeProgram.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

namespace tilewright {

/// Adds the barriers, and returns the stretches. The last ends the function. A
/// function with flags of its own, or for both kinds of core, stays whole.
SmallVector<sync::Stretch, 1> cutIntoStretches(FunctionOpInterface function);

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_SYNC_STRETCHES_H
