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

/// Visits the function's body or else these stretches of it, and the regions of
/// the opaque ops there, for each kind of core that runs them. The visitor may
/// add ops.
void forEachProgram(FunctionOpInterface function, sync::ProgramOptions options,
                    function_ref<Visit(sync::PipeProgram &)> visit,
                    ArrayRef<sync::Stretch> stretches = {});

/// The parameters through which the function may pass data between cores.
ByteSet sharedParametersOf(FunctionOpInterface function,
                           ArrayRef<sync::CorePair> pairs);

/// The functions that call, or are called by, one that uses the pipes. One of
/// them may set a flag for another to wait for.
struct Callers {
  Callers() = default;
  explicit Callers(Operation *module);

  /// The flags that links in the function must leave alone.
  sync::FlagSet takenIn(Operation *function) const;

  DenseSet<Operation *> functions;
  sync::FlagSet flags;
};

/// After planning a function that has its own flags: orders the buffers that
/// share bytes, wherever those flags do not.
void orderReuse(FunctionOpInterface function, const Callers &callers);

/// Does to a function that has no flags what InsertSync would, were it alone in
/// its module.
void synchroniseAlone(FunctionOpInterface function, int eventIds);

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_SYNC_PROGRAMS_H
