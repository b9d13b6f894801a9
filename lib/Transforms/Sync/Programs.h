//===- Programs.h - The programs that make up a function ------------------===//

#ifndef TILEWRIGHT_TRANSFORMS_SYNC_PROGRAMS_H
#define TILEWRIGHT_TRANSFORMS_SYNC_PROGRAMS_H

#include "tilewright/Sync/CorePairs.h"
#include "tilewright/Sync/StaticCheck.h"

namespace tilewright {

/// What a visitor of programs wants next.
enum class Visit : uint8_t {
  Next,
  /// The same region's program, with the ops that the visitor has added.
  Again
};

/// Visits the function's body, and the regions of the opaque ops in it, for
/// each kind of core that runs them. The visitor may add ops.
void forEachProgram(FunctionOpInterface function, sync::ProgramOptions options,
                    function_ref<Visit(sync::PipeProgram &)> visit);

/// The parameters through which the function may pass data between cores.
ByteSet sharedParametersOf(FunctionOpInterface function,
                           ArrayRef<sync::CorePair> pairs);

/// After planning a function that has its own flags: orders the buffers that
/// share bytes, wherever those flags do not.
void orderReuse(FunctionOpInterface function);

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_SYNC_PROGRAMS_H
